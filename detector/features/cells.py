"""The dense feature map: 32 channels for each 4×4-pixel cell.

Channels 0-15 hold gradient strength by direction and 16-23 by orientation (direction modulo 180°),
from the strongest colour channel, divided by the energy of the 3×3 cells around and clipped.
Channels 24-31 hold contrast and colour; `_finish_row` lists them.
"""

import numpy as np

from detector.base.compiling import compiled, compiled_step
from detector.base.simd import (
    fold,
    load4,
    load16,
    load_rgb16,
    maximum,
    minimum,
    root,
    store,
    total,
    where_greater,
    zeros16,
)

CELL = 4
CHANNELS = 32
BORDER = 7
"""Pixels needed on each side of the cells: a neighbour cell, half a cell of overlap and a gradient."""

DIRECTIONS = 16
ANGLE_STEPS = 128
CLIP = 0.45
ENERGY_FLOOR = 40.0**2  # keeps noise in flat areas from being blown up


def _direction_table() -> np.ndarray:
    """For each step around the diamond |x| + |y| = 1, the shares of its two nearest directions."""
    turn = np.arange(ANGLE_STEPS + 1) * 4 / ANGLE_STEPS
    x = np.abs(turn - 2) - 1
    angle = np.arctan2(np.where(turn <= 2, 1, -1) * (1 - np.abs(x)), x) * DIRECTIONS / (2 * np.pi)
    distance = (angle[:, None] - np.arange(DIRECTIONS) + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2
    return np.maximum(1 - np.abs(distance), 0).astype(np.float32)


def aligned(values: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(values.size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    copy = memory[start : start + values.size].reshape(values.shape)
    copy[:] = values
    return copy


_TABLE = aligned(_direction_table())


def pixels_for(cells: int) -> int:
    """The length of the window that gives this many cells."""
    return cells * CELL + 2 * BORDER


def cells_in(pixels: int) -> int:
    return (pixels - 2 * BORDER) // CELL


def cell_maps(windows: np.ndarray) -> np.ndarray:
    """(n, rows, columns, 32) features of (n, height, width, 3) uint8 windows, inside their BORDER."""
    height, width, colours = windows.shape[1:]
    if windows.dtype != np.uint8 or colours != 3 or cells_in(min(height, width)) < 1:
        raise ValueError(f"cell features need RGB uint8 windows of {pixels_for(1)} pixels or more each way")
    if not (windows.flags.c_contiguous and windows.flags.writeable):
        windows = windows.copy()
    return _make_maps(windows, _TABLE, cells_in(height), cells_in(width))


@compiled_step
def _split_row(pixels: np.ndarray, start: int, width: int, planes: np.ndarray, at: int) -> None:
    stride = planes.shape[2]
    for x in range(0, width, 16):
        x = min(x, width - 16)
        red, green, blue = load_rgb16(pixels, start + 3 * x)
        store(planes, at + x, red)
        store(planes, at + stride + x, green)
        store(planes, at + 2 * stride + x, blue)


@compiled_step
def _gradient_row(planes: np.ndarray, y: int, width: int, strength: np.ndarray, angle: np.ndarray) -> None:
    """Gradients of pixels 1 to `width` in row y, from a ring of three split rows."""
    stride = planes.shape[2]
    above, here, below = (y - 1) % 3 * 3 * stride, y % 3 * 3 * stride, (y + 1) % 3 * 3 * stride
    for x in range(0, width, 16):
        best, dx, dy = zeros16(), zeros16(), zeros16()
        for colour in range(3):
            at = colour * stride + x
            across = load16(planes, here + at + 2) - load16(planes, here + at)
            down = load16(planes, below + at + 1) - load16(planes, above + at + 1)
            square = across * across + down * down
            dx, dy = where_greater(square, best, across, dx), where_greater(square, best, down, dy)
            best = maximum(square, best)
        along = dx / maximum(maximum(dx, 0.0 - dx) + maximum(dy, 0.0 - dy), 1.0)
        turn = where_greater(dy, -0.5, 1.0 - along, 3.0 + along)
        store(strength, x, root(best))
        store(angle, x, turn * (ANGLE_STEPS / 4) + 0.5)


@compiled_step
def _add_row(
    strength: np.ndarray, angle: np.ndarray, table: np.ndarray, sums: np.ndarray, y: int, columns: int
) -> None:
    """Share a row of gradients bilinearly among the cells whose centres surround each pixel."""
    lower_share = np.float32((y % CELL + 0.5) / CELL)
    upper, lower = (y // CELL + 3) % 4 * columns * 16, y // CELL % 4 * columns * 16
    carried = zeros16()
    for block in range(columns + 1):
        left, right = zeros16(), zeros16()
        for i in range(CELL):
            x = np.uint64(block * CELL + i)
            vote = load16(table, 16 * np.int64(angle[x])) * strength[x]
            left, right = left + vote * (1 - (i + 0.5) / CELL), right + vote * ((i + 0.5) / CELL)
        if block:
            cell, at = carried + left, 16 * (block - 1)
            store(sums, upper + at, load16(sums, upper + at) + cell * (1 - lower_share))
            store(sums, lower + at, load16(sums, lower + at) + cell * lower_share)
        carried = right


@compiled_step
def _close_row(sums: np.ndarray, colour_sums: np.ndarray, summary: np.ndarray, row: int) -> None:
    """Note a complete row of cells' energy and mean red, green and blue."""
    columns = summary.shape[1]
    for column in range(columns):
        oriented = fold(load16(sums, (row % 4 * columns + column) * 16))
        summary[row % 4, column, 0] = total(oriented * oriented)
        for colour in range(3):
            at = (row % 2 * 3 + colour) * colour_sums.shape[2] + column * CELL + 3
            summary[row % 4, column, 1 + colour] = total(load4(colour_sums, at)) / CELL**2


@compiled_step
def _finish_row(
    sums: np.ndarray, summary: np.ndarray, row: int, work: np.ndarray, maps: np.ndarray, start: int
) -> None:
    columns, stride = summary.shape[1], work.shape[1]
    above, here, below = (row - 1) % 4 * columns, row % 4 * columns, (row + 1) % 4 * columns
    for column in range(columns - 2):
        around = load4(summary, 4 * (here + column + 1)) * 0.0
        for ring in (above, here, below):
            at = 4 * (ring + column)
            around = around + load4(summary, at) + load4(summary, at + 4) + load4(summary, at + 8)
        store(work, 9 * stride, around * (1 / 9))
        for value in range(4):
            work[value, column] = summary[row % 4, column + 1, value]
            work[4 + value, column] = work[9, value]
    for x in range(0, columns - 2, 16):
        energy, around = load16(work, x), load16(work, 4 * stride + x)
        red, green, blue = (
            load16(work, stride + x),
            load16(work, 2 * stride + x),
            load16(work, 3 * stride + x),
        )
        red_step, green_step = red - load16(work, 5 * stride + x), green - load16(work, 6 * stride + x)
        blue_step = blue - load16(work, 7 * stride + x)
        norm = root(around + energy + ENERGY_FLOOR)
        gain, light = 1.0 / norm, red + green + blue
        per_light = 1.0 / (light + 60.0)
        store(work, 8 * stride + x, gain)
        store(work, x, root(energy) * gain * 0.6)  # the cell's share of the contrast around it
        store(work, stride + x, 0.5 - 150.0 / (norm + 300.0))  # that contrast itself
        store(work, 2 * stride + x, light * (0.4 / 765) - 0.2)  # lightness
        store(work, 3 * stride + x, (red - green) * per_light * 0.75)  # two opponent colours
        store(work, 4 * stride + x, (red + green - blue - blue) * per_light * 0.3)
        store(work, 5 * stride + x, (red_step + green_step + blue_step) * gain * 1.2)  # and how the
        store(work, 6 * stride + x, (red_step - green_step) * gain * 5.0)  # three differ from around
        store(work, 7 * stride + x, (red_step + green_step - blue_step - blue_step) * gain * 2.5)
    for column in range(columns - 2):
        directed = load16(sums, 16 * (here + column + 1)) * work[8, column]
        at = start + column * CHANNELS
        store(maps, at, minimum(directed, CLIP))
        store(maps, at + 16, minimum(fold(directed), CLIP))
        for value in range(8):
            maps[np.uint64(at + 24 + value)] = work[value, column]


@compiled
def aligned_empty(size: int) -> np.ndarray:
    memory = np.empty(size + 16, np.float32)
    start = np.int64(64 - memory.ctypes.data % 64) % 64 // 4
    return memory[start : start + size]


@compiled
def aligned_zeros(size: int) -> np.ndarray:
    memory = aligned_empty(size)
    memory[:] = 0
    return memory


@compiled
def _make_maps(windows: np.ndarray, table: np.ndarray, map_rows: int, map_columns: int) -> np.ndarray:
    """One pass down each window, holding only the few rows that are still needed."""
    count, height, width = windows.shape[:3]
    rows, columns = map_rows + 2, map_columns + 2
    pixels, out = windows.reshape(-1), aligned_empty(count * map_rows * map_columns * CHANNELS)
    stride = (width + 47) // 16 * 16
    planes = aligned_zeros(9 * stride).reshape(3, 3, stride)
    colour_sums = aligned_zeros(6 * stride).reshape(2, 3, stride)
    strength, angle = aligned_zeros(stride), np.zeros(stride, np.int32)
    sums, summary = aligned_zeros(4 * columns * 16), np.zeros((4, columns, 4), np.float32)
    work = np.zeros((10, columns + 16), np.float32)
    for n in range(count):
        _split_row(pixels, n * height * width * 3, width, planes, 0)
        _split_row(pixels, (n * height + 1) * width * 3, width, planes, 3 * stride)
        for y in range((rows + 1) * CELL):
            row = y // CELL
            if y % CELL == 0:
                for column in range(columns):
                    store(sums, (row % 4 * columns + column) * 16, zeros16())
            _split_row(pixels, (n * height + y + 2) * width * 3, width, planes, (y + 2) % 3 * 3 * stride)
            _gradient_row(planes, y + 1, (columns + 1) * CELL, strength, angle)
            _add_row(strength, angle, table, sums, y, columns)
            source, target = (y + 1) % 3 * 3 * stride, (y - 2) // CELL % 2 * 3 * stride
            kept = np.float32(0.0 if y % CELL == 2 else 1.0)
            for x in range(0, 3 * stride, 16):
                store(
                    colour_sums,
                    target + x,
                    load16(colour_sums, target + x) * kept + load16(planes, source + x),
                )
            if y % CELL == CELL - 1 and row >= 1:
                _close_row(sums, colour_sums, summary, row - 1)
                if row >= 3:
                    start = (n * (rows - 2) + row - 3) * (columns - 2) * CHANNELS
                    _finish_row(sums, summary, row - 2, work, out, start)
    return out.reshape(count, map_rows, map_columns, CHANNELS)
