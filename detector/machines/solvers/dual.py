"""The dual of the hinge and the squared hinge, for every kind of offset.

In the signed coefficients c = yα it is: minimise ½ cᵀ(G + bias + diag(ridge))c − yᵀc, with
low ≤ c ≤ high, and Σc = 0 if the offset is free. The residuals are minus the gradient.

libsvm solves only the case Σc = 0, and computes kernel values one at a time. Here the work is cut
into working sets of hundreds (Joachims, 1999), whose kernel rows come from BLAS. Each is solved by
libsvm's choice of pairs (Fan, Chen and Lin, 2005), or by single steps where Σc is free to change.
"""

import dataclasses

import numpy as np

from detector.base.compiling import compiled
from detector.base.records import require
from detector.machines.solvers.grams import Gram

SMALL_PROBLEM = 512
_FEWEST_NEW = 64
_MOST_KEPT = 3072
_MOST_POLISHED = 1000
_FLAT = 1e-12
_RUNAWAY = 1e50
_BARRED = 1e100


@dataclasses.dataclass
class Dual:
    """The problem, with the coefficients reached so far."""

    gram: Gram
    targets: np.ndarray
    low: np.ndarray
    high: np.ndarray
    ridge: np.ndarray
    bias: float
    balanced: bool

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(len(self.targets))
        self.residuals = self.targets.copy()
        self.steps = 0

    def solve(self, tolerance: float, max_steps: int) -> bool:
        """Improve the coefficients until no margin is off by `tolerance`. Says whether that was reached."""
        shuffler = np.random.default_rng(0)
        while (gap := self._gap()) > tolerance:
            if self.steps >= max_steps:
                return False
            rows = self._working_set(shuffler)
            # Precision is wasted on a part of the problem while the rest is still far off.
            goal = tolerance / 2 if len(rows) == len(self.targets) else max(tolerance / 2, gap / 10)
            values, residuals = self.coefficients[rows], self.residuals[rows]
            descend = _descend_by_pairs if self.balanced else _descend_singly
            box = self.low[rows], self.high[rows]
            self.steps += max(
                1, descend(self._block(rows), values, residuals, *box, goal, max_steps - self.steps)
            )
            require(
                np.abs(residuals).max() < _RUNAWAY,
                "The problem has no minimum with this kernel and C. Lower C, or choose a definite kernel.",
            )
            self._move(rows, values)
        self._polish(gap)
        return True

    def offset_limits(self) -> tuple[float, float]:
        """The least and the greatest offset that the coefficients allow. They cross until it is solved."""
        least = self.residuals[self.coefficients < self.high].max(initial=-np.inf)
        greatest = self.residuals[self.coefficients > self.low].min(initial=np.inf)
        return float(least), float(greatest)

    def _gap(self) -> float:
        least, greatest = self.offset_limits()
        return least - greatest if self.balanced else max(least, -greatest)

    def _free_rows(self) -> np.ndarray:
        return np.flatnonzero((self.low < self.coefficients) & (self.coefficients < self.high))

    def _working_set(self, shuffler: np.random.Generator) -> np.ndarray:
        """The free coefficients, those that most want to rise and to fall, and others that want to.

        The worst offenders resemble each other, so that a few steps satisfy them all. Those drawn at
        random keep a round productive when labels are noisy.
        """
        if len(self.targets) <= SMALL_PROBLEM:
            return np.arange(len(self.targets))
        free = shuffler.permutation(self._free_rows())[:_MOST_KEPT]
        count = min(
            _MOST_KEPT // 8, max(_FEWEST_NEW, len(free) // 8, int(np.count_nonzero(self.coefficients)) // 32)
        )
        others = np.ones(len(self.targets), bool)
        others[free] = False
        level = np.median(self.residuals[free]) if self.balanced and len(free) else 0.0
        chosen = [free]
        for room, sign in ((self.coefficients < self.high, 1), (self.coefficients > self.low, -1)):
            rows = shuffler.permutation(np.flatnonzero(others & room))
            wants = sign * (self.residuals[rows] - level)
            chosen.append(rows[np.argpartition(-wants, count)[:count]] if len(rows) > count else rows)
            chosen.append(rows[wants > 0][:count])
        return np.unique(np.concatenate(chosen))

    def _block(self, rows: np.ndarray) -> np.ndarray:
        block = self.gram.block(rows)
        block += self.bias
        block.flat[:: len(rows) + 1] += self.ridge[rows]
        return block

    def _move(self, rows: np.ndarray, values: np.ndarray) -> None:
        change = values - self.coefficients[rows]
        self.coefficients[rows] = values
        rows, change = rows[change != 0], change[change != 0]
        self.residuals -= self.gram.times(rows, change) + self.bias * change.sum()
        self.residuals[rows] -= self.ridge[rows] * change

    def _polish(self, gap: float) -> None:
        """One Newton step on the free coefficients, which is exact if the right ones are at their limits."""
        rows = self._free_rows()
        if not 0 < len(rows) <= _MOST_POLISHED:
            return
        system = np.zeros((len(rows) + 1,) * 2)
        system[:-1, :-1] = self._block(rows)
        scale = np.abs(system).max() or 1.0
        system.flat[:: len(rows) + 2] += _FLAT * scale  # repeated examples make it singular
        system[-1] = system[:, -1] = scale * self.balanced
        system[-1, -1] = not self.balanced
        try:
            step = np.linalg.solve(system, np.append(self.residuals[rows], 0))[:-1]
        except np.linalg.LinAlgError:
            return
        values = self.coefficients[rows] + step
        if np.all((self.low[rows] <= values) & (values <= self.high[rows])):
            before = self.coefficients.copy(), self.residuals.copy()
            self._move(rows, values)
            if self._gap() > gap:
                self.coefficients, self.residuals = before


@compiled
def _descend_by_pairs(
    block: np.ndarray,
    values: np.ndarray,
    residuals: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    goal: float,
    max_steps: int,
) -> int:
    """Raise one value and lower another by as much, in place, until the gap is under `goal`."""
    size = len(values)
    diagonal, cannot_rise, cannot_fall, gains = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        diagonal[k] = block[k, k]
        cannot_rise[k] = _BARRED * (values[k] >= high[k])
        cannot_fall[k] = _BARRED * (values[k] <= low[k])
    for step in range(max_steps):
        i, top, bottom = 0, -_BARRED, _BARRED
        for k in range(size):
            if residuals[k] - cannot_rise[k] > top:
                i, top = k, residuals[k] - cannot_rise[k]
            bottom = min(bottom, residuals[k] + cannot_fall[k])
        if not goal < top - bottom < _BARRED:
            return step
        row_i = block[i]
        for k in range(size):
            slope = top - (residuals[k] + cannot_fall[k])
            gains[k] = slope * abs(slope) / max(diagonal[i] + diagonal[k] - 2 * row_i[k], _FLAT)
        j = _largest(gains)
        row_j = block[j]
        room_i, room_j = high[i] - values[i], values[j] - low[j]
        change = (top - residuals[j]) / max(diagonal[i] + diagonal[j] - 2 * row_i[j], _FLAT)
        change = min(change, room_i, room_j)
        # Rounding must not leave a value a hair from its limit, where it would count as free.
        values[i] = high[i] if change >= room_i * (1 - _FLAT) else values[i] + change
        values[j] = low[j] if change >= room_j * (1 - _FLAT) else values[j] - change
        for k in (i, j):
            cannot_rise[k] = _BARRED * (values[k] >= high[k])
            cannot_fall[k] = _BARRED * (values[k] <= low[k])
        for k in range(size):
            residuals[k] -= change * (row_i[k] - row_j[k])
    return max_steps


@compiled
def _descend_singly(
    block: np.ndarray,
    values: np.ndarray,
    residuals: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    goal: float,
    max_steps: int,
) -> int:
    """Move the value that is furthest off, in place, until none is off by `goal`.

    Where a second value can move against it, both go to their joint optimum: a large constant part
    in the kernel, which makes single steps crawl, cancels in such a pair.
    """
    size = len(values)
    diagonal, wants = np.empty(size), np.empty(size)
    for k in range(size):
        diagonal[k] = max(block[k, k], _FLAT)
    for step in range(max_steps):
        for k in range(size):
            wants[k] = max(residuals[k] * (values[k] < high[k]), -residuals[k] * (values[k] > low[k]))
        i = _largest(wants)
        if not goal < wants[i] < _BARRED:
            return step
        row_i, alone = block[i], residuals[i] / diagonal[i]
        for k in range(size):
            slope = residuals[k] - alone * row_i[k]
            movable = (slope > 0) * (values[k] < high[k]) + (slope < 0) * (values[k] > low[k])
            curvature = diagonal[k] - row_i[k] ** 2 / diagonal[i]
            wants[k] = movable * slope**2 / max(curvature, _FLAT * diagonal[k])
        wants[i] = 0
        j = _largest(wants)
        row_j = block[j]
        first = min(max(values[i] + alone, low[i]), high[i])
        second = values[j]
        if wants[j] > 0 and low[i] < first < high[i]:
            # From i's own optimum, follow the line on which it stays optimal while j moves.
            drag = -row_i[j] / diagonal[i]
            move = (residuals[j] - alone * row_i[j]) / max(diagonal[j] + drag * row_i[j], _FLAT * diagonal[j])
            second = min(max(values[j] + move, low[j]), high[j])
            dragged = first + drag * (second - values[j])
            stopped = min(max(dragged, low[i]), high[i])
            if stopped != dragged:
                second = min(max(values[j] + (stopped - first) / drag, low[j]), high[j])
            first = stopped
        change_i, change_j = first - values[i], second - values[j]
        values[j] = second
        values[i] = first
        for k in range(size):
            residuals[k] -= change_i * row_i[k] + change_j * row_j[k]
    return max_steps


@compiled
def _largest(values: np.ndarray) -> int:
    best, top = 0, values[0]
    for k in range(len(values)):
        if values[k] > top:
            best, top = k, values[k]
    return best
