"""The requests that the page makes. They are private, and may change with it."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from detector.base.errors import DetectorError
from detector.io.images import image_size
from detector.web import work
from detector.web.entries import BLANK, Labels
from detector.web.exporting import Format, export
from detector.web.gallery import MissingError, id_of
from detector.web.places import stamp
from detector.web.previews import PICTURE_SIDE, THUMBNAIL_SIDE, preview
from detector.web.shelf import LOWEST_SCORE
from detector.web.store import Edit
from detector.web.workbench import Workbench

BATCH_SECONDS = 0.25
_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)

router = APIRouter(prefix="/api")


async def _workbench(request: Request) -> Workbench:
    return request.app.state.workbench


Bench = Annotated[Workbench, Depends(_workbench)]
MinSize = Annotated[float | None, Query(ge=8, le=100_000)]


class Change(BaseModel):
    base: str
    labels: Labels


class TrainOptions(BaseModel):
    mirror: bool = True
    rotate: float | None = Field(None, ge=0, le=180)
    features: str | None = None


class CompareOptions(BaseModel):
    label: str | None = None
    features: str | None = None


def as_json(content: object, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")


@router.get("/overview")
def overview(bench: Bench) -> Response:
    return as_json(bench.overview())


@router.get("/images/{photo_id}")
def describe_image(bench: Bench, photo_id: str) -> Response:
    photo = bench.gallery.find(photo_id)
    entry = BLANK if photo.dropped else bench.store.entries().get(photo.name, BLANK)
    return as_json({**entry.shown, "size": image_size(photo.path)})


@router.get("/images/{photo_id}/picture")
def picture(bench: Bench, photo_id: str, request: Request, small: bool = False) -> Response:
    path = bench.gallery.find(photo_id).path
    headers = {"ETag": f'"{"-".join(map(str, stamp(path)))}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    content = preview(path, THUMBNAIL_SIDE if small else PICTURE_SIDE)
    return Response(content, media_type="image/jpeg", headers=headers)


@router.post("/images")
async def drop_photo(bench: Bench, name: str, request: Request) -> Response:
    photo = await run_in_threadpool(bench.gallery.drop, name, await request.body())
    return as_json(photo.shown())


@router.post("/images/{photo_id}/keep")
def keep_photo(bench: Bench, photo_id: str) -> Response:
    return as_json(bench.gallery.keep(photo_id).shown())


@router.put("/labels")
def save_labels(bench: Bench, changes: dict[str, Change]) -> Response:
    edits = {}
    for photo_id, change in changes.items():
        photo = bench.gallery.find(photo_id)
        if photo.dropped:
            raise DetectorError(f"Add {photo.name} to the folder before labelling it.")
        edits[photo.name] = Edit(change.base, change.labels, image_size(photo.path))
    return as_json({id_of(name): entry.shown for name, entry in bench.store.save(edits).items()})


@router.post("/detections")
def detect(bench: Bench, model: str, ids: Annotated[list[str], Body()], min_size: MinSize = None) -> Response:
    """As many of these images as take a moment, so that the page can soon ask for more urgent ones."""
    finder, deadline = bench.shelf.finder(model, min_size), time.monotonic() + BATCH_SECONDS
    results: dict[str, Any] = {}
    for photo_id in ids:
        try:
            result = finder.find(bench.gallery.find(photo_id))
        except DetectorError as error:
            results[photo_id] = {"found": [], "error": str(error)}
            continue
        found = [
            {"label": label, "score": score, "xyxy": (x, y, x + width, y + height)}
            for label, score, (x, y, width, height) in result.found
        ]
        results[photo_id] = {"found": found, "size": (result.width, result.height), "error": result.error}
        if time.monotonic() > deadline:
            break
    return as_json(results)


@router.get("/export/{kind}")
def export_detections(
    bench: Bench,
    kind: Format,
    model: str,
    threshold: Annotated[float | None, Query(ge=LOWEST_SCORE, le=1)] = None,
    min_size: MinSize = None,
) -> Response:
    photos = [photo for photo in bench.gallery.photos() if photo.dropped or bench.places.holds(photo.path)]
    content = export(bench.shelf.finder(model, min_size), photos, threshold, kind, bench.places.given)
    disposition = {"Content-Disposition": f'attachment; filename="detections.{kind}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)


@router.post("/train")
def start_training(bench: Bench, options: TrainOptions) -> Response:
    _require_labels(bench)
    bench.jobs.start("train", partial(work.train_model, bench.places, options.model_dump()))
    return job(bench)


@router.post("/compare")
def start_comparing(bench: Bench, options: CompareOptions) -> Response:
    _require_labels(bench)
    bench.jobs.start("compare", partial(work.compare_representations, bench.places, options.model_dump()))
    return job(bench)


@router.get("/job")
def job(bench: Bench) -> Response:
    return as_json(bench.results())


@router.delete("/job")
def cancel_job(bench: Bench) -> Response:
    bench.jobs.cancel()
    return job(bench)


@router.get("/model")
def download_model(bench: Bench) -> Response:
    path = _made(bench, bench.places.model, "No model has been trained yet.")
    return FileResponse(path, filename=f"{bench.places.folder.name or 'model'}.safetensors")


@router.get("/report")
def show_report(bench: Bench) -> Response:
    path = _made(bench, bench.places.report, "No comparison has been run yet.")
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})


def _made(bench: Workbench, path: Path, problem: str) -> Path:
    if not bench.places.holds(path):
        raise MissingError(problem)
    return path


def _require_labels(bench: Workbench) -> None:
    done = [entry.labels for entry in bench.store.entries().values() if entry.labels.done]
    if not any(not box.ignored for labels in done for box in labels.boxes):
        raise DetectorError("Draw boxes on some images and mark them as done first.")
    if not bench.places.labels.exists():
        bench.store.save({})
