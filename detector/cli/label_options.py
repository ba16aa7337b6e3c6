"""What the commands that read labels share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.messages import say
from detector.io.labels.checking import CUT_OFF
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
    cut_off = [problem for problem in problems if CUT_OFF in problem]  # common and harmless: one will do
    shown = ([problem for problem in problems if CUT_OFF not in problem] + cut_off[:1])[:_SHOWN_PROBLEMS]
    for problem in shown:
        say(f"Note: {problem}")
    if more := len(problems) - len(shown):
        say(f"Note: and {more} more; `detector info DATASET` lists them all.")
