"""What `workbench.json`, the COCO file that `detector app` writes, means beside a folder's other labels.

Each of its images has a `workbench` record. That says which photo the labels were made on, and whether they
are only a copy of what another label file says.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from detector.io.images import ImageSource
from detector.io.labels.draft import Draft, DraftImage
from detector.io.labels.paths import absolute
from detector.io.labels.values import number, text

WORKBENCH_FILE = "workbench.json"


class PhotoMark(NamedTuple):
    """What tells a photo from another of the same name. Only photos that were edited have been hashed."""

    size: int
    modified: str  # in nanoseconds, which a JSON number would not keep in every program
    sha256: str = ""

    @classmethod
    def of(cls, path: Path, hashed: bool = False) -> "PhotoMark | None":
        """None if the file cannot be read."""
        try:
            status = path.stat()
            if not hashed:
                return cls(status.st_size, str(status.st_mtime_ns))
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return None
        return cls(status.st_size, str(status.st_mtime_ns), digest)

    @classmethod
    def recorded(cls, record: Mapping[str, Any]) -> "PhotoMark | None":
        size, modified, sha256 = (record.get(key) for key in cls._fields)
        return cls(int(number(size)), text(modified), text(sha256)) if number(size) >= 0 else None

    def fits(self, path: Path) -> bool:
        """False only if a file is there and is another. Copying a folder changes nothing but the dates."""
        now = PhotoMark.of(path)
        if now is None or now.size != self.size:
            return now is None
        if now.modified == self.modified or not self.sha256:
            return True
        return (PhotoMark.of(path, hashed=True) or self).sha256 == self.sha256


class _Located(Protocol):
    draft: Draft
    image: DraftImage
    sources: list[ImageSource]
    name: str
    part: str


Located = TypeVar("Located", bound=_Located)


def apply_edits(entries: Sequence[Located], problems: list[str]) -> list[Located]:
    """The entries that count, where the workbench and other files label the same images.

    An edit replaces all other labels of its image. A copy counts only where its original is not read.
    Of two workbench files, the later edit counts.
    """
    own = [entry for entry in entries if _is_own(entry)]
    if not own:
        return list(entries)
    others = {entry.name: entry for entry in entries if not _is_own(entry)}
    chosen: dict[str, Located] = {}
    for entry in sorted(own, key=_precedence):
        if not (_is_copy(entry) and entry.name in others):
            chosen.setdefault(entry.name, entry)
    for name, entry in chosen.items():
        entry.part = others[name].part if name in others else entry.part
    replaced = {name for name, entry in chosen.items() if _is_for_another_photo(entry)}
    problems += [
        f"{chosen[name].draft.file}: {name} has changed since it was labelled; skipped. "
        "Open it in detector app to keep its boxes or to label it again."
        for name in sorted(replaced)
    ]
    counting = {id(entry) for name, entry in chosen.items() if name not in replaced}
    return [
        entry for entry in entries if id(entry) in counting or not (_is_own(entry) or entry.name in chosen)
    ]


def _is_own(entry: _Located) -> bool:
    return entry.draft.file.name == WORKBENCH_FILE


def _is_copy(entry: _Located) -> bool:
    return entry.image.workbench.get("imported") is True


def edit_time(image: DraftImage) -> int:
    """In milliseconds since 1970, or 0 if it is not recorded."""
    digits = str(image.workbench.get("edited"))
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


def _precedence(entry: _Located) -> tuple[bool, int, int]:
    """Edits before copies. Of edits without a time the outermost counts, and of copies the innermost."""
    depth = len(absolute(entry.draft.file).parts)
    return (True, 0, -depth) if _is_copy(entry) else (False, -edit_time(entry.image), depth)


def _is_for_another_photo(entry: _Located) -> bool:
    mark = PhotoMark.recorded(entry.image.workbench)
    return any(mark and isinstance(source, Path) and not mark.fits(source) for source in entry.sources[:1])
