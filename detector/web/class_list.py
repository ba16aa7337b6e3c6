"""The folder's classes, in the order of their keys, and what has become of earlier names."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class ClassList(BaseModel):
    """Models and other tabs go on using a name after it was changed, so `renamed` is kept.

    It gives each former name's present one, or None for a class that was removed.
    """

    model_config = ConfigDict(frozen=True)

    names: tuple[str, ...] = ()
    renamed: dict[str, str | None] = {}

    def present_name(self, name: str) -> str | None:
        return self.renamed.get(name, name)

    def including(self, names: Iterable[str], place: int | None = None) -> "ClassList":
        """With those of the names that are new, at this place or else at the end."""
        new = [name for name in dict.fromkeys(names) if name not in self.names]
        place = len(self.names) if place is None else place
        return ClassList(
            names=(*self.names[:place], *new, *self.names[place:]),
            renamed={old: name for old, name in self.renamed.items() if old not in new},
        )

    def renaming(self, old: str, new: str | None) -> "ClassList":
        """To another class's name, this merges the two. To None, it removes the class."""
        successor = None if new in self.names and new != old else new
        names = (successor if name == old else name for name in self.names)
        renamed = {former: new if name == old else name for former, name in self.renamed.items()} | {old: new}
        return ClassList(
            names=tuple(filter(None, names)),
            renamed={former: name for former, name in renamed.items() if former != new},
        )
