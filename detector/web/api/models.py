"""Requests that start and stop jobs, and for the models and the report that those make."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from detector.base.errors import DetectorError
from detector.base.progress import Progress
from detector.io import model_file
from detector.model import load
from detector.web import work
from detector.web.api.common import Bench, as_json
from detector.web.class_list import ClassList
from detector.web.gallery import MissingError
from detector.web.history import key_of
from detector.web.jobs import Finish
from detector.web.workbench import Workbench

# The report runs no script. It shares the page's origin so that the page can answer its "Train it" link.
_REPORT_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "frame-ancestors 'self'"
)

router = APIRouter()


class TrainOptions(BaseModel):
    mirror: bool = True
    rotate: float | None = Field(None, ge=0, le=180)
    features: str | None = None


class CompareOptions(BaseModel):
    label: str | None = None
    features: str | None = None


@router.post("/train")
def start_training(bench: Bench, options: TrainOptions, background: bool = False) -> Response:
    return _start(bench, "train", work.train_model, options.model_dump(), background)


@router.post("/train-winner")
def start_training_the_winner(bench: Bench, options: TrainOptions) -> Response:
    """On all classes. The window that suits the compared one is used only if there is no other."""
    winner = {key: value for key, value in bench.winner().items() if key not in ("basis", "labels")}
    if not winner:
        raise DetectorError(f"Cannot read {bench.places.winner}. Compare again.")
    is_alone = len({kind for entry in bench.store.snapshot().entries.values() for kind in entry.classes}) == 1
    winner["window"] = tuple(winner["window"]) if is_alone and winner.get("window") else None
    return _start(bench, "train", work.train_model, options.model_dump(exclude={"features"}) | winner)


@router.post("/score")
def start_scoring(bench: Bench) -> Response:
    return _start(bench, "score", work.score_models, {})


@router.post("/compare")
def start_comparing(bench: Bench, options: CompareOptions) -> Response:
    return _start(bench, "compare", work.compare_representations, options.model_dump())


@router.post("/find")
def find_by_name(bench: Bench, names: Annotated[list[str], Body()]) -> Response:
    return as_json({"name": bench.shelf.add_words(names)})


@router.delete("/job")
def cancel_job(bench: Bench) -> Response:
    bench.jobs.cancel()
    return as_json(bench.jobs.status())


@router.get("/standing")
def standing(bench: Bench) -> Response:
    return as_json(bench.standing())


@router.post("/models/{number}/use")
def use_model(bench: Bench, number: int) -> Response:
    bench.shelf.history.use(number, bench.store.snapshot().classes)
    return as_json({})


@router.get("/model")
def download_model(bench: Bench) -> Response:
    """Under its classes' present names. Those that were merged stay apart in it, so they are numbered."""
    path = _made(bench, bench.places.model, "No model has been trained yet.")
    model, unique = load(path), ClassList()
    names = bench.shelf.naming(key_of(path), model.labels, bench.store.snapshot().classes)["names"]
    for label in sorted(model.labels, key=lambda label: (label not in names, names.get(label) != label)):
        unique = unique.having(label, names.get(label, label))
    return Response(
        model_file.encode(model.revised(unique.names).to_record()), media_type="application/octet-stream"
    )


@router.get("/report")
def show_report(bench: Bench) -> Response:
    path = _made(bench, bench.places.report, "No comparison has been run yet.")
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY})


def _start(
    bench: Workbench,
    kind: str,
    job: Callable[[work.Task, Progress], Finish | None],
    options: dict[str, Any],
    background: bool = False,
) -> Response:
    task = bench.task(options)
    done = sum(entry.labels.done for entry in task.entries.values())
    bench.jobs.start(partial(job, task), kind=kind, background=background, images=done)
    return as_json(bench.jobs.status())


def _made(bench: Workbench, path: Path, problem: str) -> Path:
    if not bench.places.holds(path):
        raise MissingError(problem)
    return path
