"""The choices of `--label-frame`, apart from their geometry so that the command line starts quickly."""

from enum import StrEnum


class LabelFrame(StrEnum):
    """What the labelling tool showed while the boxes were drawn."""

    UPRIGHT = "upright"
    STORED = "stored"
    RESIZED = "resized"
