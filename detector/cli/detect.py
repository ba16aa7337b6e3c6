"""`detector detect`: its options. The work is in cli/detecting.py, which is slower to import."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from detector.cli.detect_options import DetectOptions

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def _output(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Output")


def _search(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="What to look for")


def _archive(metavar: str | None, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Large jobs")


def detect(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE", help="Images, videos, folders or globs.")],
    model: Annotated[
        list[str] | None, _search("NAME|FILE", "face (the default), person or a model file. May be repeated.")
    ] = None,
    threshold: Annotated[
        float | None, _search("P", "The lowest score, from 0 to 1. By default, the model's own.")
    ] = None,
    min_size: Annotated[float | None, _search("PX", "The lowest box height. The higher, the faster.")] = None,
    max_size: Annotated[float | None, _search("PX", "The greatest box height.")] = None,
    exhaustive: Annotated[
        bool,
        typer.Option(
            "--exhaustive",
            help="Run every stage on every window. Very slow.",
            rich_help_panel="What to look for",
        ),
    ] = False,
    out: Annotated[Path | None, _output("FILE", "Write the results as .jsonl, .csv or .json (COCO).")] = None,
    counts: Annotated[
        Path | None, _output("FILE.csv", "Write a row per image and a column per class.")
    ] = None,
    draw: Annotated[Path | None, _output("DIR", "Write copies with the boxes drawn.")] = None,
    crops: Annotated[Path | None, _output("DIR", "Write each detection as an image.")] = None,
    blur: Annotated[
        Path | None, _output("DIR", "Write copies with the detections hidden, and no metadata.")
    ] = None,
    solid: Annotated[
        bool, typer.Option("--solid", help="With --blur: fill with black.", rich_help_panel="Output")
    ] = False,
    margin: Annotated[
        float | None, _output("SHARE", "With --blur: how far to widen each side of a box. By default, 0.2.")
    ] = None,
    jobs: Annotated[int | None, _archive("N", "How many cores to use. By default, all.")] = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="Carry on with the .jsonl or .csv file of --out.", rich_help_panel="Large jobs"
        ),
    ] = False,
    every: Annotated[int, _archive("N", "Look at every Nth frame or page.")] = 1,
    scheduler: Annotated[str | None, _archive("ADDRESS", "Run on the Dask cluster at this address.")] = None,
    max_pixels: Annotated[int | None, _archive("N", "Refuse larger images. By default, 500 million.")] = None,
) -> None:
    """Find faces, people or your own objects in images and videos."""
    options = DetectOptions(**locals())
    if "numpy" not in sys.modules:
        # Images are shared out among the cores, so the libraries must start no threads of their own.
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    from detector.cli.detecting import run_detection

    raise typer.Exit(run_detection(options))
