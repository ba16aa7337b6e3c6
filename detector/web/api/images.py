"""Requests for images, and for what a model finds in them."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from detector.base.errors import DetectorError
from detector.io.images import image_size
from detector.web.api.common import Bench, as_json
from detector.web.entries import BLANK
from detector.web.exporting import export
from detector.web.previews import PICTURE_SIDE, THUMBNAIL_SIDE, preview
from detector.web.shelf import LOWEST_SCORE

BATCH_SECONDS = 0.25

router = APIRouter()

MinSize = Annotated[float | None, Query(ge=8, le=100_000)]


@router.get("/images")
def list_images(bench: Bench) -> Response:
    return as_json(bench.listing())


@router.get("/images/{photo_id}")
def describe_image(bench: Bench, photo_id: str) -> Response:
    photo = bench.gallery.find(photo_id)
    entry = (
        BLANK.shown | {"version": photo.version()}
        if photo.dropped or not bench.has_labels_ready
        else bench.describe([photo.name])[photo.id]
    )
    with bench.inspection.watching(photo):
        return as_json({"entry": entry, "size": image_size(photo.path)})


@router.get("/images/{photo_id}/picture")
def picture(bench: Bench, photo_id: str, request: Request, small: bool = False) -> Response:
    photo = bench.gallery.find(photo_id)
    headers = {"ETag": f'"{photo.version()}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    with bench.inspection.watching(photo):
        content = preview(photo.path, THUMBNAIL_SIDE if small else PICTURE_SIDE)
    return Response(content, media_type="image/jpeg", headers=headers)


@router.post("/images")
async def drop_photo(bench: Bench, name: str, request: Request) -> Response:
    photo = await run_in_threadpool(bench.gallery.drop, name, await request.body())
    return as_json(photo.shown())


@router.post("/images/{photo_id}/keep")
def keep_photo(bench: Bench, photo_id: str) -> Response:
    return as_json(bench.gallery.keep(photo_id, bench.store.snapshot().entries).shown())


@router.delete("/tried")
def remove_tried(bench: Bench, ids: Annotated[list[str], Body()]) -> Response:
    for photo_id in ids:
        bench.gallery.remove_dropped(photo_id)
    return as_json({})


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
            {"label": label, "score": score, "xyxy": (x, y, x + width, y + height), "landmarks": landmarks}
            for label, score, (x, y, width, height), _, landmarks in result.found
        ]
        results[photo_id] = {"found": found, "size": (result.width, result.height), "error": result.error}
        if time.monotonic() > deadline:
            break
    return as_json(results)


@router.get("/export/{kind}")
def export_detections(
    bench: Bench,
    kind: Literal["csv", "jsonl", "json"],
    model: str,
    threshold: Annotated[float | None, Query(ge=LOWEST_SCORE, le=1)] = None,
    min_size: MinSize = None,
) -> Response:
    bench.gallery.refresh()
    finder = bench.shelf.finder(model, min_size)
    names = bench.shelf.naming(model, finder.model.labels, bench.store.snapshot().classes)["names"]
    content = export(
        finder, bench.gallery.in_folder(), threshold, names, bench.places.given / f"found.{kind}"
    )
    disposition = {"Content-Disposition": f'attachment; filename="detections.{kind}"'}
    return Response(content, media_type="application/octet-stream", headers=disposition)
