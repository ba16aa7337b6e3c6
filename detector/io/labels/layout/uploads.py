"""The names that Label Studio gives to files that are uploaded to it, or that it fetches for an export."""

import re
from urllib.parse import unquote

_FETCHED = re.compile(r"^[0-9a-f]{8}__")
_UPLOADED = re.compile(r"^[0-9a-f]{8}-")


def stem_as_uploaded(stem: str) -> str:
    """What is left of a file's own name: spaces become underscores, and most punctuation goes."""
    return re.sub(r"[^-\w.]", "", _FETCHED.sub("", stem).strip().replace(" ", "_"))


def original_stems(exported: str) -> list[str]:
    """What `stem_as_uploaded` may give for the file behind an exported name, the likelier first."""
    stem = stem_as_uploaded(unquote(exported))
    is_changed = _FETCHED.match(exported) or _UPLOADED.match(stem) or unquote(exported) != exported
    return list(dict.fromkeys([stem, _UPLOADED.sub("", stem)])) if is_changed else []
