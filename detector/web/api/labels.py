"""Requests for the folder's state, and edits to its labels and classes."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, StringConstraints

from detector.base.errors import DetectorError
from detector.io.images import image_size
from detector.web.api.common import Bench, as_json
from detector.web.entries import Labels
from detector.web.gallery import MissingError
from detector.web.store import ConflictError, Edit

router = APIRouter()

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Change(BaseModel):
    """`base` is the revision of the labels that were edited, and `version` that of the photo."""

    base: str
    version: str
    labels: Labels


class Naming(BaseModel):
    id: Name
    name: Name
    renames: bool = False


class Retiring(BaseModel):
    id: str
    into: str | None = None
    most_boxes: int | None = None


@router.get("/overview")
def overview(bench: Bench) -> Response:
    return as_json(bench.overview())


@router.get("/details")
def details(bench: Bench) -> Response:
    return as_json(bench.details())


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
    return as_json({"entries": entries, "classes": now.classes.shown()})


@router.put("/classes/name")
def name_class(bench: Bench, naming: Naming) -> Response:
    # A model from elsewhere knows its classes by name, until it is kept with their ids.
    bench.shelf.history.keep_the_one_in_use(bench.store.snapshot().classes)
    bench.store.name_class(naming.id, naming.name, naming.renames)
    return as_json({})


@router.put("/classes/retire")
def retire_class(bench: Bench, retiring: Retiring) -> Response:
    bench.store.retire_class(retiring.id, retiring.into, retiring.most_boxes)
    return as_json({})


@router.put("/classes/restore")
def restore_class(bench: Bench, retiring: Retiring) -> Response:
    bench.store.restore_class(retiring.id)
    return as_json({})
