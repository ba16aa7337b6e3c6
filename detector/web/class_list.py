"""The folder's classes, in the order of their keys.

A class has an id that lasts, and a name that may change. Boxes, models and other tabs know it by its id.
That is the name it began with, and after a tab a number, if an earlier class began with the same name.
"""

import itertools
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class ClassList(BaseModel):
    """`names` is by id. `retired` has the classes that are gone, with the one each joined, or else None."""

    model_config = ConfigDict(frozen=True)

    names: dict[str, str] = {}
    retired: dict[str, str | None] = {}

    def shown(self) -> dict[str, list[tuple[str, str | None]]]:
        """As pairs, since JavaScript would put ids that are numbers in another order."""
        return {"names": list(self.names.items()), "retired": list(self.retired.items())}

    def present(self, kind: str) -> str | None:
        """The class that has this one's objects now, or None if they were removed."""
        last = self.last_of(kind)
        return None if last in self.retired else last

    def last_of(self, kind: str) -> str:
        for _ in self.retired:  # bounded, since a file that was edited by hand could hold a loop
            kind = self.retired.get(kind) or kind
        return kind

    def name_of(self, kind: str) -> str:
        return self.names.get(kind) or kind.partition("\t")[0]

    def called(self, name: str) -> str | None:
        return next((kind for kind, own in self.names.items() if own == name), None)

    def knows(self, kind: str) -> bool:
        return kind in self.names or kind in self.retired

    def naming(self, names: Iterable[str]) -> "ClassList":
        """With a new class for each name that no class has."""
        classes = self
        for name in dict.fromkeys(names):
            if name not in classes.names.values():
                ids = itertools.chain([name], (f"{name}\t{number}" for number in itertools.count(2)))
                classes = classes.having(next(itertools.filterfalse(classes.knows, ids)), name)
        return classes

    def having(self, kind: str, name: str, place: int | None = None) -> "ClassList":
        """With this class under this name, or the name and a number if another has it: names never merge."""
        taken = {own for other, own in self.names.items() if other != kind}
        choices = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        name = next(choice for choice in choices if choice not in taken)
        names = list(self.names.items())
        names.insert(len(names) if place is None or kind in self.names else place, (kind, name))
        return ClassList(names=dict(names), retired=_without(self.retired, kind))

    def retiring(self, kind: str, into: str | None) -> "ClassList":
        return ClassList(names=_without(self.names, kind), retired={**self.retired, kind: into})


def _without(mapping: dict, key: str) -> dict:
    return {other: value for other, value in mapping.items() if other != key}
