"""Requests for the folder's state, and edits to its labels and classes."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, StringConstraints

from detector.base.errors import DetectorError
from detector.io.images import image_size
from detector.web.api.common import Bench, as_json
from detector.web.entries import Box, Labels
from detector.web.gallery import MissingError
from detector.web.store import ConflictError, Edit

router = APIRouter()

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Change(BaseModel):
    """`base` is the revision of the labels that were edited, and `version` that of the photo."""

    base: str
    version: str
    labels: Labels


class NewClass(BaseModel):
    name: Name


class Restoring(NewClass):
    place: int = Field(ge=0)
    boxes: dict[str, list[Box]]
    was_removed: bool


class Renaming(BaseModel):
    old: str
    new: Name | None


@router.get("/overview")
def overview(bench: Bench) -> Response:
    return as_json(bench.overview())


@router.get("/news")
def news(bench: Bench, since: str | None = None, watch: str | None = None) -> Response:
    """`watch` is the open image, whose file is looked at too."""
    versions: dict[str, Any] = {}
    with suppress(MissingError):
        photo = bench.gallery.find(watch or "")
        versions[photo.id] = photo.version()
        bench.store.check_photos([photo.name])
    return as_json(bench.news(since) | {"versions": versions})


@router.put("/labels")
def save_labels(bench: Bench, changes: dict[str, Change]) -> Response:
    edits, changed_photos = {}, []
    for photo_id, change in changes.items():
        photo = bench.gallery.find(photo_id)
        if photo.dropped:
            raise DetectorError(f"Add {photo.name} to the folder before labelling it.")
        if photo.version() != change.version:
            changed_photos.append(photo.name)
        edits[photo.name] = Edit(change.base, change.labels, image_size(photo.path))
    if changed_photos:
        raise ConflictError(changed_photos)
    now = bench.store.save(edits)
    entries = {bench.gallery.id_of(name): now.shown(name) for name in edits}
    return as_json({"entries": entries, "classes": now.classes.model_dump()})


@router.post("/classes")
def add_class(bench: Bench, new: NewClass) -> Response:
    bench.store.add_class(new.name)
    return as_json({})


@router.patch("/classes")
def rename_class(bench: Bench, renaming: Renaming) -> Response:
    """Answers with the class's boxes as they were, which is what undoing needs."""
    boxes = bench.store.rename_class(renaming.old, renaming.new)
    return as_json({bench.gallery.id_of(name): [box.model_dump() for box in boxes[name]] for name in boxes})


@router.put("/classes")
def restore_class(bench: Bench, former: Restoring) -> Response:
    ids = {name: bench.gallery.id_of(name) for name in bench.store.snapshot().entries}
    boxes = {name: former.boxes[photo_id] for name, photo_id in ids.items() if photo_id in former.boxes}
    bench.store.restore_class(former.name, former.place, boxes, former.was_removed)
    return as_json({})
