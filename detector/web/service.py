"""Detection over HTTP: an image in, and out the JSON that `detector detect` writes for it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from detector.base.errors import DetectorError
from detector.batch.job import Job
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.batch.thresholds import chosen_thresholds
from detector.io.results.lines import JsonLines
from detector.model import Detector

_UPLOAD_SECONDS = 30.0  # a client that stalls must not keep its place


@dataclass(frozen=True)
class Limits:
    """`jobs` images are searched at once, and `queue` more may wait."""

    jobs: int
    queue: int
    max_bytes: int
    max_pixels: int


class Search(BaseModel, extra="forbid", allow_inf_nan=False):
    threshold: float | None = Field(
        None, ge=0, le=1, description="The lowest score. By default, each class's own."
    )
    label: list[str] = Field([], description="Report only these classes.")
    min_size: float | None = Field(None, gt=0, description="The lowest box height. The higher, the faster.")
    max_size: float | None = Field(None, gt=0, description="The greatest box height.")
    turns: bool = Field(False, description="Also search the image turned by 90, 180 and 270 degrees.")
    name: str = Field("image", description="What the answer calls the image.")


class Detection(BaseModel):
    label: str
    score: float
    box: tuple[float, float, float, float] = Field(
        description="Left, top, width and height in the upright image."
    )
    landmarks: list[tuple[float, float]] = Field([], description="A face's eyes, nose and mouth corners.")


class Answer(BaseModel):
    image: str
    width: int
    height: int
    detections: list[Detection]


class Refusal(BaseModel):
    error: str


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Refusal, "description": text}
    for status, text in {
        400: "The image cannot be read or has too many pixels, or the model has no such class.",
        408: "The body came too slowly.",
        413: "The body is too large.",
        415: "The body is a form.",
        422: "A parameter is wrong.",
        503: "The queue is full.",
    }.items()
}
_IMAGE_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


def make_service(model: Detector, limits: Limits) -> FastAPI:
    app = FastAPI(title="kernel-detector", version=metadata.version("kernel-detector"), redoc_url=None)
    for kind in (HTTPException, RequestValidationError, DetectorError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    workers, admitted = ThreadPoolExecutor(limits.jobs), 0
    Job(model, model.thresholds).try_out()

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """It answers even when the queue is full."""
        return {
            "status": "ok",
            "classes": model.thresholds,
            "requests": admitted,
            "capacity": limits.jobs + limits.queue,
        }

    @app.post(
        "/detect", response_model=Answer, responses=_REFUSALS, openapi_extra={"requestBody": _IMAGE_BODY}
    )
    async def detect(request: Request, search: Annotated[Search, Query()]) -> Response:
        """Find the objects in the image file that is the body."""
        nonlocal admitted
        thresholds = chosen_thresholds(model.thresholds, search.threshold, {}, search.label or None)[1]
        job = Job(
            model,
            thresholds,
            search.min_size,
            search.max_size,
            turns=search.turns,
            max_pixels=limits.max_pixels,
        )
        _require_at_most(int(request.headers.get("content-length", 0)), limits.max_bytes)
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(
                415, "Send the image itself as the body, as with curl --data-binary @photo.jpg."
            )
        if admitted >= limits.jobs + limits.queue:  # before the body is read, so that memory is bounded
            raise HTTPException(503, "The queue is full. Try again soon.", {"Retry-After": "1"})
        admitted += 1
        try:
            task = Task(Source(search.name, ""), content=await _body(request, limits.max_bytes))
            result = (await asyncio.wrap_future(workers.submit(job, task))).result
        finally:
            admitted -= 1
        if result.error is not None:
            raise HTTPException(400, f"Cannot read the image: {result.error}.")
        return Response(JsonLines().encode(result), media_type="application/json")

    return app


async def _body(request: Request, most: int) -> bytes:
    """One that is sent in chunks states no length, so it is measured as it comes."""
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _require_at_most(len(body), most)
    except TimeoutError:
        raise HTTPException(408, f"The body did not arrive within {_UPLOAD_SECONDS:g} seconds.") from None
    return bytes(body)


def _require_at_most(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"The body may have at most {most:,} bytes, which --max-megabytes raises.")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{first['loc'][-1]}: {first['msg']}."}, 422)
    return JSONResponse({"error": str(error)}, 400)
