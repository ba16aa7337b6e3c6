"""Which images show the same scene: copies, resized or mirrored, and neighbouring frames of a video.

A held-out figure means something only if such images lie on one side of the split.
"""

import os
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from detector.base.cores import in_parallel
from detector.io.images import ImageSource, open_image, read_image
from detector.io.unreadable import UnreadableError

_SIDE = 64
_SHIFT = 8  # of the thumbnail's pixels, each way
_NEIGHBOURS = 4
_LEAST_CORRELATION = 0.6
_LEAST_CORRELATION_OF_CROPS = 0.85  # they are aligned and have few details, so strangers look alike
_ROWS_AT_ONCE = 256
_BITS_OF_A_COPY = 4  # the most by which saving or resizing changes a fingerprint


def thumbnail(image: ImageSource) -> np.ndarray:
    """A few grey pixels, which serve in the image's place below. An unreadable image gives a blank."""
    try:
        if isinstance(image, str | os.PathLike):
            with open_image(image) as file:
                pixels = file.read(scale=4 * _SIDE / min(file.size())).pixels
        else:
            pixels = read_image(image)
    except UnreadableError:
        return np.zeros((1, 1), np.uint8)
    size = min(pixels.shape[1], _SIDE), min(pixels.shape[0], _SIDE)
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def fingerprint(image: ImageSource) -> str:
    """The signs of the image's longest waves, as 32 hex digits. They survive resizing and saving again."""
    waves = cv2.dct(_square(thumbnail(image)))[1:12, 1:12]
    return np.packbits(waves > 0).tobytes().hex()


def are_among(fingerprints: Iterable[str], known: Iterable[str]) -> list[bool]:
    """Whether each is the fingerprint of one of the known images, or of a copy of it."""
    others = [int(other, 16) for other in known]
    return [
        bool(own) and any((own ^ other).bit_count() <= _BITS_OF_A_COPY for other in others)
        for own in (int(digits, 16) for digits in fingerprints)
    ]


def group_near_duplicates(images: Sequence[ImageSource], largest: int | None = None) -> np.ndarray:
    """Each image's group, numbered from 0. Near-duplicates share one, and so do chains of them.

    Args:
        largest: a larger group, such as a whole video, is cut into runs of consecutive images.
    """
    if not len(images):
        return np.zeros(0, int)
    thumbnails = in_parallel(thumbnail, images)
    details = [_detail(small) for small in thumbnails]
    spectra, sets = _spectra(details), DisjointSet(range(len(images)))
    groups = seekers = np.arange(len(images))
    while len(seekers):
        before = groups
        for first, second in _nearest_in_other_groups(spectra, groups, seekers):
            is_crop = min(thumbnails[first].size, thumbnails[second].size) < _SIDE**2
            least = _LEAST_CORRELATION_OF_CROPS if is_crop else _LEAST_CORRELATION
            if not sets.connected(first, second) and _correlation(details[first], details[second]) >= least:
                sets.merge(first, second)
        groups = np.array([sets[index] for index in range(len(images))])
        # The neighbours that an image has joined may have hidden others, so it looks again.
        seekers = np.flatnonzero(np.bincount(groups)[groups] > np.bincount(before)[before])
    members = sorted(map(sorted, sets.subsets()))
    runs = (
        run for group in members for run in np.array_split(group, -(-len(group) // (largest or len(group))))
    )
    for number, run in enumerate(runs):
        groups[run] = number
    return groups


def _square(small: np.ndarray) -> np.ndarray:
    return cv2.resize(small, (_SIDE, _SIDE)).astype(np.float32)


def _detail(small: np.ndarray) -> np.ndarray:
    """Edges, with the faint ones raised: a shared layout or one bright object must not decide alone."""
    values = _square(small)
    edges = cv2.GaussianBlur(values, (0, 0), 0.7) - cv2.GaussianBlur(values, (0, 0), 2)
    return edges / np.sqrt(cv2.GaussianBlur(edges**2, (0, 0), 4) + 4)


def _spectra(details: list[np.ndarray]) -> np.ndarray:
    """Unit vectors of the strengths of each image's waves, which shifting and mirroring leave as they are."""
    taper, waves = np.hanning(_SIDE) ** 0.5, np.arange(-14, 15)
    window = np.outer(taper, taper)
    strengths = np.array([abs(np.fft.rfft2(one * window)[waves, :15]) for one in details], np.float32)
    spectra = np.sqrt(strengths + strengths[:, ::-1])[:, 14:].reshape(len(details), -1)
    spectra -= spectra.mean(0)
    return spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-6)


def _nearest_in_other_groups(spectra: np.ndarray, groups: np.ndarray, seekers: np.ndarray) -> list[list[int]]:
    count, pairs = min(_NEIGHBOURS, len(spectra)), []
    for rows in np.array_split(seekers, len(seekers) // _ROWS_AT_ONCE + 1):
        distances = np.where(groups[rows, None] == groups, 2, -spectra[rows] @ spectra.T)
        pairs.append(np.c_[rows.repeat(count), np.argpartition(distances, count - 1)[:, :count].ravel()])
    return np.unique(np.sort(np.vstack(pairs)), axis=0).tolist()


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of one's middle with the other or its mirror image, at the best shift."""
    middle = first[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    if middle.std() < 0.01:
        return 0.0
    sides = (second, second[:, ::-1])
    return max(float(cv2.matchTemplate(side, middle, cv2.TM_CCOEFF_NORMED).max()) for side in sides)
