"""What the commands that read labels share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.messages import say
from detector.io.labels.frames import LabelFrame

_SHOWN_PROBLEMS = 10


DatasetArgument = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A folder or a label file, in any of the known formats.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for a script to read.")]
LabelFrameOption = Annotated[
    LabelFrame | None,
    typer.Option(
        "--label-frame",
        show_default=False,
        help="What the boxes were drawn on: the upright image (the default), its pixels as stored, "
        "whatever EXIF says (the default for dlib XML), or a copy that has been resized since.",
    ),
]
"""Pass its value to `read_dataset` as `label_frame`."""


def print_problems(problems: Sequence[str]) -> None:
    """Say on standard error what was mended or skipped while reading."""
    for problem in problems[:_SHOWN_PROBLEMS]:
        say(f"Note: {problem}")
    if len(problems) > _SHOWN_PROBLEMS:
        more = len(problems) - _SHOWN_PROBLEMS
        say(f"Note: and {more} more; `detector info DATASET` lists them all.")
