"""`detector detect`: its options. The work is in cli/detecting.py, which is slower to import."""

import gc
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


def _option(panel: str, form: str, text: str) -> Any:
    """`form` is the name of a value, or for a switch its own name, so that it gets no --no- twin."""
    if form.startswith("--"):
        return typer.Option(form, help=text, rich_help_panel=panel)
    return typer.Option(metavar=form, help=text, rich_help_panel=panel)


_search = partial(_option, "What to look for")
_results = partial(_option, "Results")
_images = partial(_option, "Copies and crops")
_video = partial(_option, "Video")
_sorting = partial(_option, "Sorting files")
_archive = partial(_option, "Large jobs")


def detect(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="Images, videos, folders or globs; or a camera number, a stream URL, or - for stdin.",
        ),
    ],
    model: Annotated[
        list[str] | None,
        _search(
            "NAME|FILE",
            "face (the default), person, everyday, thesis-face, thesis-person or a file. May be repeated.",
        ),
    ] = None,
    find: Annotated[
        list[str] | None,
        _search(
            "NAME[=DESCRIPTION]", "Find anything by its English name, with the large model. May be repeated."
        ),
    ] = None,
    label: Annotated[list[str] | None, _search("NAME", "Report only this class. May be repeated.")] = None,
    threshold: Annotated[
        list[str] | None,
        _search(
            "P|NAME=P",
            "The lowest score, from 0 to 1, for all classes or for one. By default, the model's own.",
        ),
    ] = None,
    min_size: Annotated[float | None, _search("PX", "The lowest box height. The higher, the faster.")] = None,
    max_size: Annotated[float | None, _search("PX", "The greatest box height.")] = None,
    turns: Annotated[
        bool, _search("--turns", "Also search each image turned by 90, 180 and 270 degrees.")
    ] = False,
    exhaustive: Annotated[
        bool, _search("--exhaustive", "Give the kernel machine every window. Very slow.")
    ] = False,
    boxes: Annotated[
        Path | None, _search("FILE", "Take the boxes from saved results or labels, and detect nothing.")
    ] = None,
    out: Annotated[
        Path | None,
        _results("FILE", "Write the results as .jsonl, .csv, .json (COCO) or .txt (MOTChallenge)."),
    ] = None,
    format: Annotated[
        str | None,
        _results("NAME", "The format of --out. For yolo, yolo-pose, voc or mot, --out is a folder."),
    ] = None,
    ids_from: Annotated[
        Path | None, _results("FILE.json", "For --format coco-results, the true labels whose ids it takes.")
    ] = None,
    counts: Annotated[
        Path | None, _results("FILE.csv", "Write a row per image and a column per class.")
    ] = None,
    overwrite: Annotated[
        bool, _results("--overwrite", "Also replace files that this command did not write.")
    ] = False,
    draw: Annotated[Path | None, _images("DIR", "Write copies with the boxes drawn.")] = None,
    blur: Annotated[
        Path | None, _images("DIR", "Write copies with the detections hidden, and no metadata.")
    ] = None,
    solid: Annotated[bool, _images("--solid", "With --blur: fill with black.")] = False,
    review: Annotated[
        Path | None,
        _images("FILE.html", "With --blur: write a contact sheet of what was and was not hidden."),
    ] = None,
    spare: Annotated[
        list[int] | None, _images("ID", "With --blur: leave this track bare. May be repeated.")
    ] = None,
    crops: Annotated[Path | None, _images("DIR", "Write each detection as an image.")] = None,
    align: Annotated[
        bool, _images("--align", "With --crops: set each face upright by its landmarks.")
    ] = False,
    margin: Annotated[
        float | None,
        _images(
            "SHARE", "How far to widen each side of a box. By default, 0.2 for --blur and 0 for --crops."
        ),
    ] = None,
    keep_audio: Annotated[bool, _images("--keep-audio", "Keep the sound in copies of videos.")] = False,
    track: Annotated[
        bool, _video("--track", "Give each object an id that lasts from frame to frame.")
    ] = False,
    line: Annotated[
        list[str] | None,
        _video(
            "X1,Y1,X2,Y2", "Count the tracks that cross this line, in pixels or fractions. May be repeated."
        ),
    ] = None,
    zone: Annotated[
        list[str] | None,
        _video("X1,Y1,X2,...", "Count the tracks that enter this polygon. May be repeated."),
    ] = None,
    feet: Annotated[
        bool, _video("--feet", "Lines and zones go by the bottom of a box, not its centre.")
    ] = False,
    events: Annotated[Path | None, _video("FILE.csv", "Write each crossing, entry and exit.")] = None,
    every: Annotated[int, _video("N", "Look at every Nth frame or page.")] = 1,
    frame_rate: Annotated[float | None, _video("FPS", "The rate of numbered frames. By default, 25.")] = None,
    reconnect: Annotated[
        float | None,
        _video("SECONDS", "For how long to try a broken stream again. By default, 15; inf is for ever."),
    ] = None,
    having: Annotated[
        list[str] | None, _sorting("NAME", "List the files that have this class. May be repeated.")
    ] = None,
    lacking: Annotated[
        list[str] | None, _sorting("NAME", "List the files that lack this class. May be repeated.")
    ] = None,
    copy: Annotated[Path | None, _sorting("DIR", "Copy the listed files, unchanged.")] = None,
    jobs: Annotated[int | None, _archive("N", "How many cores to use. By default, all.")] = None,
    resume: Annotated[bool, _archive("--resume", "Carry on with the .jsonl or .csv file of --out.")] = False,
    scheduler: Annotated[str | None, _archive("ADDRESS", "Run on the Dask cluster at this address.")] = None,
    max_pixels: Annotated[int | None, _archive("N", "Refuse larger images. By default, 500 million.")] = None,
) -> None:
    """Find faces, people, everyday things or your own objects in images and videos."""
    given = dict(locals())
    if "numpy" not in sys.modules:
        # Images are shared out among the cores, so the libraries must start no threads of their own.
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        gc.disable()  # until the run is planned, since imports make many objects and no garbage
    from detector.cli.detect_options import DetectOptions
    from detector.cli.detecting import run_detection

    raise typer.Exit(run_detection(DetectOptions(**given)))
