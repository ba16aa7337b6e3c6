"""One image's labels, as the page and the server exchange them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from detector.io.labels.workbench import PhotoMark

Coordinate = Annotated[float, Field(ge=-1e12, le=1e12)]


class Box(BaseModel):
    """Edges are kept to a hundredth of a pixel, so that they come back from the file unchanged.

    The `id` stays with a box through every edit, and tells it from the others on its image. `label` is
    the id of its class. An `ignored` box is a crowd or a region, unless it is one `difficult` object.
    """

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    id: str = Field(min_length=1)
    label: str = Field(min_length=1)
    xyxy: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    ignored: bool = False
    difficult: bool = False

    @field_validator("xyxy")
    @classmethod
    def _round(cls, edges: Sequence[float]) -> tuple[float, ...]:
        left, top, right, bottom = rounded = tuple(round(edge, 2) + 0.0 for edge in edges)
        if right <= left or bottom <= top:
            raise ValueError("a box needs a width and a height")
        return rounded


def identified(boxes: Iterable[dict[str, Any]]) -> tuple[Box, ...]:
    """Boxes from a file. One without an id of its own gets one from its place, the same at every reading."""
    made: dict[str, Box] = {}
    for box in boxes:
        key = box.get("id") or digest([round(edge, 2) + 0.0 for edge in box["xyxy"]])[:8]
        while key in made:
            key += "+"
        made[key] = Box.model_validate(box | {"id": key})
    return tuple(made.values())


def digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


class Labels(BaseModel):
    """What the user decides about an image. `rejected` are proposals that should not come back."""

    model_config = ConfigDict(frozen=True)

    boxes: tuple[Box, ...] = ()
    done: bool = False
    rejected: tuple[Box, ...] = ()

    @field_validator("boxes", "rejected")
    @classmethod
    def _check_ids(cls, boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        if len({box.id for box in boxes}) < len(boxes):
            raise ValueError("two boxes have the same id")
        return boxes

    def relabelled(self, new_name: Callable[[str], str | None]) -> "Labels":
        """With each box in the class that `new_name` gives, or left out where that gives None."""
        if all(new_name(box.label) == box.label for box in self.boxes):
            return self
        named = ((box, new_name(box.label)) for box in self.boxes)
        boxes = tuple(box.model_copy(update={"label": name}) for box, name in named if name)
        return Labels(boxes=boxes, done=self.done, rejected=self.rejected)


@dataclass(frozen=True)
class Entry:
    """An image's labels, with what else the label file records.

    Attributes:
        background, crop: as in every label format; see `DraftImage`.
        photo: the photo that the labels were made on, if it is known.
        imported: they are a copy of what another label file says.
        inherited: they come from another program, and at most their classes were changed since.
        edited: when they were last changed in a workbench, in milliseconds since 1970, or else 0.
    """

    labels: Labels
    size: tuple[int, int] | None = None
    background: bool = False
    crop: bool = False
    photo: PhotoMark | None = None
    imported: bool = False
    inherited: bool = False
    edited: int = 0

    @cached_property
    def revision(self) -> str:
        """A hash rather than a count, so that it also holds across restarts and between two servers."""
        return digest(self.labels.model_dump_json())

    @cached_property
    def shown(self) -> dict[str, Any]:
        facts = {"revision": self.revision, "size": self.size, "inherited": self.inherited}
        return self.labels.model_dump() | facts

    @cached_property
    def classes(self) -> frozenset[str]:
        """Those of which it has an object."""
        return frozenset(box.label for box in self.labels.boxes if not box.ignored)

    @cached_property
    def lesson(self) -> str:
        """A hash of what training and scoring take from the labels, or nothing if they take nothing."""
        boxes = sorted(
            (box.label, box.xyxy, box.ignored, *[True] * box.difficult) for box in self.labels.boxes
        )
        return digest((boxes, self.labels.done)) if boxes or self.labels.done else ""


BLANK = Entry(Labels())
