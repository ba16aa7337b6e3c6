"""The training, validation and test parts of a data set, as the names of its files and folders tell them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Purpose = Literal["train", "test", "all"]

_PARTS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "eval": "validation",
    "holdout": "test",
    "test": "test",
    "testing": "test",
}
_PREFERRED = {"train": ("train", ""), "test": ("test", "validation"), "all": ()}


def is_part(name: str) -> bool:
    """Whether the name is a part's and no more, unlike `test tube`."""
    return name.lower().removesuffix("set").rstrip("-_ ") in _PARTS


def part_named(names: Iterable[str]) -> str:
    """The part that the last telling name gives, as in `val2017` or `train_labels`, or the empty string."""
    return next(filter(None, map(_part_of, reversed(list(names)))), "")


@lru_cache(1024)
def _part_of(name: str) -> str:
    words = (word.lower().removesuffix("set") for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
    parts = {_PARTS[word] for word in words if word in _PARTS}
    return parts.pop() if len(parts) == 1 else ""


def choose_part(present: set[str], purpose: Purpose) -> str | None:
    """The one part to use, in which "" is whatever lies in no part. None means everything."""
    if len(present) < 2 or (purpose == "train" and present == {"train", ""}):
        return None
    return next((part for part in _PREFERRED[purpose] if part in present), None)
