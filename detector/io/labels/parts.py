"""What the names of files, folders and arrays say: the part of a set, and whether crops are negatives."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Purpose = Literal["train", "test", "all"]

_PARTS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "eval": "validation",
    "holdout": "test",
    "test": "test",
    "testing": "test",
}
_PREFERRED = {"train": ("train", ""), "test": ("test", "validation"), "all": ()}
_POSITIVE = re.compile(r"(p|pos|positives?|\+1|yes)([-_ ]?(images|samples|crops))?", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"(n|neg|negatives?|-1|no|none|bg|backgrounds?)([-_ ]?(images|samples|crops))?|non[-_ ].+|not[-_ ].+",
    re.IGNORECASE,
)


def is_part(name: str) -> bool:
    """Whether the name is a part's and no more, unlike `test tube`."""
    return name.lower().removesuffix("set").rstrip("-_ ") in _PARTS


def part_named(names: Iterable[str]) -> str:
    """The part that the last telling name gives, as in `val2017` or `train_labels`, or the empty string."""
    return next(filter(None, map(_part_of, reversed(list(names)))), "")


@lru_cache(1024)
def _part_of(name: str) -> str:
    words = (word.lower().removesuffix("set") for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
    parts = {_PARTS[word] for word in words if word in _PARTS}
    return parts.pop() if len(parts) == 1 else ""


def choose_part(present: set[str], purpose: Purpose) -> str | None:
    """The one part to use, in which "" is whatever lies in no part. None means everything."""
    if len(present) < 2 or (purpose == "train" and present == {"train", ""}):
        return None
    return next((part for part in _PREFERRED[purpose] if part in present), None)


def class_of_folder(name: str, others: frozenset[str] = frozenset()) -> str | None:
    """The class that a name stands for: "" for unnamed positives, and None for negatives.

    `others` are the names beside it, by which `nonface` is told from `nonagon`.
    """
    if len(name) == 1 and {other.lower() for other in others} != {"p", "n"}:
        return name  # one of an alphabet
    negated = re.sub("^no[nt]?[-_ ]?", "", name, flags=re.IGNORECASE)
    if _NEGATIVE.fullmatch(name) or (negated != name and negated.lower() in map(str.lower, others)):
        return None
    return "" if _POSITIVE.fullmatch(name) else name
