"""The patch kernel's inner loop: every 3×3 patch of a map against every atom, rectified and max-pooled."""

import numpy as np

from detector.base.compiling import compiled, compiled_step
from detector.base.simd import WIDE, load_wide, maximum, store
from detector.features.cells import aligned_zeros

SIDE = 3


@compiled_step
def _match(cell_map: np.ndarray, starts: np.ndarray, packed: np.ndarray, matches: np.ndarray) -> None:
    """Each patch against one block of atoms. Six patches share each load of the weights."""
    cells, line, run = cell_map.reshape(-1), cell_map.shape[1] * cell_map.shape[2], SIDE * cell_map.shape[2]
    for first in range(0, len(starts), 6):
        s0, s1, s2 = starts[first], starts[first + 1], starts[first + 2]
        s3, s4, s5 = starts[first + 3], starts[first + 4], starts[first + 5]
        a = b = c = d = e = f = load_wide(packed, 0) * 0.0
        for dy in range(SIDE):
            for i in range(run):
                weights = load_wide(packed, (dy * run + i) * WIDE)
                at = np.uint64(dy * line + i)
                a, b = a + weights * cells[s0 + at], b + weights * cells[s1 + at]
                c, d = c + weights * cells[s2 + at], d + weights * cells[s3 + at]
                e, f = e + weights * cells[s4 + at], f + weights * cells[s5 + at]
        for index, value in enumerate((a, b, c, d, e, f)):
            store(matches, (first + index) * WIDE, value)


@compiled
def match_and_pool(
    maps: np.ndarray,
    atoms: np.ndarray,
    offsets: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    size: int,
    out: np.ndarray,
) -> None:
    """Fill the start of each row of `out`."""
    rows, columns, count = maps.shape[1] - SIDE + 1, maps.shape[2] - SIDE + 1, len(offsets)
    starts = np.zeros((rows * columns + 5) // 6 * 6, np.uint64)
    for patch in range(rows * columns):
        starts[patch] = (patch // columns * maps.shape[2] + patch % columns) * maps.shape[3]
    packed, matches = aligned_zeros(len(atoms) * WIDE), aligned_zeros(len(starts) * WIDE)
    lanes = aligned_zeros(WIDE)
    for first in range(0, count, WIDE):
        used = np.uint64(min(WIDE, count - first))
        for i in range(len(atoms)):
            for lane in range(used):
                packed[np.uint64(i * WIDE) + lane] = atoms[i, np.uint64(first) + lane]
        for n in range(len(maps)):
            _match(maps[n], starts, packed, matches)
            for region in range(len(tops) * len(lefts)):
                top, left = tops[region // len(lefts)], lefts[region % len(lefts)]
                best = load_wide(matches, (top * columns + left) * WIDE)
                for row in range(top, min(top + size, rows)):
                    for patch in range(row * columns + left, row * columns + min(left + size, columns)):
                        best = maximum(load_wide(matches, patch * WIDE), best)
                store(lanes, 0, best)
                at = np.uint64(region * count + first)
                for lane in range(used):
                    out[n, at + lane] = max(lanes[lane] + offsets[np.uint64(first) + lane], np.float32(0))
