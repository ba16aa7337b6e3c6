"""What the commands that read labels share."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from detector.io.labels.frame_names import LabelFrame

_SHOWN_PROBLEMS = 10


LabelFrameOption = Annotated[
    LabelFrame | None,
    typer.Option(
        "--label-frame",
        show_default=False,
        help="What the boxes were drawn on: the upright image (the default), its pixels as stored, "
        "whatever EXIF says (the default for dlib XML), or a copy of the recorded size that was resized since.",
    ),
]
"""Pass its value to `read_dataset` as `label_frame`."""


def print_problems(problems: Sequence[str]) -> None:
    """Say on standard error what was mended or skipped while reading."""
    for problem in problems[:_SHOWN_PROBLEMS]:
        print(f"Note: {problem}", file=sys.stderr)
    if len(problems) > _SHOWN_PROBLEMS:
        more = len(problems) - _SHOWN_PROBLEMS
        print(f"Note: and {more} more; `detector info DATASET` lists them all.", file=sys.stderr)
