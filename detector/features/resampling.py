"""Area resampling of RGB images, the one path by which both scanned levels and crops are made.

An output pixel depends only on its own coordinates, so a tile or a crop equals the same part of
the whole level, which a library's resize does not promise.
"""

import numpy as np

from detector.base.compiling import compiled, compiled_step
from detector.base.simd import load4, load16, store

MAX_STEP = 2.0
"""The most source pixels that an output pixel may span; three taps then cover it."""

TOGETHER = 4
"""Rows that share each look-up of a column's taps."""


def resample(image: np.ndarray, regions: np.ndarray, width: int, height: int) -> np.ndarray:
    """Cut (n, height, width, 3) windows from an image, replicating its edges.

    Each row of `regions` is the left and top edge, then the source pixels per output pixel along x
    and along y, at most MAX_STEP.
    """
    windows = np.empty((len(regions), height, width, 3), np.uint8)
    source = np.ascontiguousarray(image).view()
    source.flags.writeable = False  # one compiled version serves both kinds of array
    _resample(source, np.ascontiguousarray(regions, np.float64), windows)
    return windows


@compiled
def mirror(windows: np.ndarray) -> np.ndarray:
    """(n, height, width, 3) windows with left and right exchanged."""
    rows = windows.reshape(-1, windows.shape[2], 3)
    mirrored = np.empty_like(rows)
    for y in range(len(rows)):
        for x in range(rows.shape[1]):
            for colour in range(3):
                mirrored[y, x, colour] = rows[y, np.uint64(rows.shape[1] - 1 - x), colour]
    return mirrored.reshape(windows.shape)


@compiled
def grey_values(rgb: np.ndarray) -> np.ndarray:
    grey = np.empty(len(rgb) // 3, np.uint8)
    for i in range(len(grey)):  # ITU-R 601 weights in 16 bits, as in Pillow
        grey[i] = (19595 * rgb[3 * i] + 38470 * rgb[3 * i + 1] + 7471 * rgb[3 * i + 2] + 32768) >> 16
    return grey


@compiled_step
def _find_taps(start: float, step: float, size: int, first: np.ndarray, weights: np.ndarray) -> None:
    """For each output pixel, the first of three source pixels and their weights."""
    span = min(max(step, 1.0), MAX_STEP)
    for i in range(len(first)):
        low = start + (i + 0.5) * step - span / 2
        low = min(low, size + 1.0) if low > -3.0 else -3.0
        left = int(np.floor(low))
        first[i] = max(min(left, size - 3), 0)
        for tap in range(3):
            weights[i, tap] = 0.0
        for pixel in range(left, left + 3):
            share = max(min(pixel + 1.0, low + span) - max(float(pixel), low), 0.0) / span
            weights[i, min(max(pixel, 0), size - 1) - first[i]] += share


@compiled
def _resample(image: np.ndarray, regions: np.ndarray, windows: np.ndarray) -> None:
    source_height, source_width = image.shape[:2]
    count, height, width = windows.shape[:3]
    pixels, out = image.reshape(-1), windows.reshape(-1)
    first_x, weights_x = np.empty(width, np.int64), np.empty((width, 3), np.float32)
    first_y, weights_y = np.empty(height, np.int64), np.empty((height, 3), np.float32)
    blended = np.zeros((TOGETHER, 3 * source_width + 32), np.float32)
    lines = np.zeros((TOGETHER, 3 * width + 16), np.float32)
    for n in range(count):
        _find_taps(regions[n, 0], regions[n, 2], source_width, first_x, weights_x)
        _find_taps(regions[n, 1], regions[n, 3], source_height, first_y, weights_y)
        begin, end = 3 * first_x[0], 3 * min(first_x[width - 1] + 3, source_width)
        for top in range(0, height, TOGETHER):
            rows = min(TOGETHER, height - top)
            for y in range(top, top + rows):
                row0 = 3 * source_width * first_y[y]
                row1 = 3 * source_width * min(first_y[y] + 1, source_height - 1)
                row2 = 3 * source_width * min(first_y[y] + 2, source_height - 1)
                w0, w1, w2 = weights_y[y, 0], weights_y[y, 1], weights_y[y, 2]
                at, i, whole = (y - top) * blended.shape[1], begin, min(end, len(pixels) - row2 - 15)
                while i < whole:
                    value = load16(pixels, row0 + i) * w0 + load16(pixels, row1 + i) * w1
                    store(blended, at + i, value + load16(pixels, row2 + i) * w2)
                    i += 16
                while i < end:  # the image's last few bytes, where a whole vector would overrun it
                    blended[y - top, i] = (
                        pixels[row0 + i] * w0 + pixels[row1 + i] * w1 + pixels[row2 + i] * w2
                    )
                    i += 1
            for x in range(width):
                w0, w1, w2, first = weights_x[x, 0], weights_x[x, 1], weights_x[x, 2], 3 * first_x[x]
                for y in range(TOGETHER):
                    at = y * blended.shape[1] + first
                    colour = load4(blended, at) * w0 + 0.5 + load4(blended, at + 3) * w1
                    store(lines, y * lines.shape[1] + 3 * x, colour + load4(blended, at + 6) * w2)
            for y in range(rows):
                row = (n * height + top + y) * width * 3
                at, i, whole = y * lines.shape[1], 0, min(3 * width, len(out) - row - 15)
                while i < whole:  # the next row overwrites any excess
                    store(out, row + i, load16(lines, at + i))
                    i += 16
                while i < 3 * width:
                    out[row + i] = np.uint8(lines[y, i])
                    i += 1
