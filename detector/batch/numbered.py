"""Telling the numbered frames of one video from photos, which cameras number too."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from PIL import Image

from detector.io.images import open_image
from detector.io.unreadable import UnreadableError

_LAST_NUMBER = re.compile(r"(?s)(.*\D|)([0-9]{1,30})([^0-9/]*\.\w+)")
_PAIRS, _SIDE = 5, 32  # how many neighbours are compared, and at what size
_SAME_GREY, _ALIKE = 8, 0.6


def in_number_order(name: str) -> tuple[str, int, str]:
    """A key for sorting, by which frame9 comes before frame10."""
    match = _LAST_NUMBER.fullmatch(name)
    return (match[1], int(match[2]), match[3]) if match else (name, -1, "")


def find_sequences(stills: Iterable[str]) -> Iterator[list[str]]:
    """The runs of files whose names differ only in their last number, and whose neighbours look alike."""
    runs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in stills:
        before, _, after = in_number_order(name)
        runs[before, after].append(name)
    for run in runs.values():
        pairs = list(pairwise(run := sorted(run, key=in_number_order)))
        votes = [
            vote for pair in pairs[:: len(pairs) // _PAIRS or 1] if (vote := _are_alike(*pair)) is not None
        ]
        if votes and np.mean(votes) >= 0.5:
            yield run


def _are_alike(first: str, second: str) -> bool | None:
    """Of one size, and either mostly unchanged or correlated. None if one cannot be read."""
    try:
        (size, one), (other_size, other) = _glimpse(first), _glimpse(second)
    except UnreadableError:
        return None
    is_unchanged = np.mean(np.abs(one - other) <= _SAME_GREY) > _ALIKE
    is_correlated = np.mean((one - one.mean()) * (other - other.mean())) > _ALIKE * one.std() * other.std()
    return bool(size == other_size and (is_unchanged or is_correlated))


def _glimpse(name: str) -> tuple[tuple[int, int], np.ndarray]:
    with open_image(name) as file:
        picture = file.read(scale=_SIDE / min(file.size()))
    small = Image.fromarray(picture.pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX).convert("L")
    return (picture.width, picture.height), np.asarray(small, float)
