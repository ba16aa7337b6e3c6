"""A Kalman filter for a box whose centre moves at a nearly constant velocity.

Times are in seconds, so that dropped frames and variable rates need no care, and the uncertainties are
in box sizes. They are ByteTrack's, converted from 30 frames a second. Both axes have the same
covariance, so three numbers hold it.

An object that goes behind something gets a narrower box, whose centre lags. So the filter remembers the
whole size, and a prediction is not corrected as long as it holds the part that is still seen.
"""

import math

import numpy as np

_MEASUREMENT_VARIANCE = 0.05**2
_POSITION_VARIANCE_RATE = 0.05**2 * 30
_VELOCITY_VARIANCE_RATE = (30 / 160) ** 2 * 30
_FIRST_VELOCITY_VARIANCE = (300 / 160) ** 2
_SIZE_SECONDS = 0.1  # the size follows the detections with this lag, which evens out their jitter
_SHAPE_SECONDS = 3.0  # the lag where only one side shrinks
_SWAY = 0.15  # by this share a box may narrow without anything being in front of it
_DISTRUST = 4  # the power of the visible share by which a box counts
_SURPRISE = 3.0  # standard deviations, beyond which a second sighting sets the velocity outright


class Motion:
    """The estimate for one object, as of `time`, when it was last seen.

    Attributes:
        leap: how far from its prediction it then was, in box sizes.
        trust: 1 if its box then had its usual shape, and near 0 if most of it was hidden.
    """

    def __init__(self, time: float, box: np.ndarray) -> None:
        self.time, self.leap, self.trust = time, 0.0, 1.0
        self._centre, self._size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        self._velocity, self._is_new = np.zeros(2), True
        self._covariance = (_MEASUREMENT_VARIANCE, 0.0, _FIRST_VELOCITY_VARIANCE)

    def box_at(self, time: float) -> np.ndarray:
        centre = self._centre + self._velocity * (time - self.time)
        return np.concatenate([centre - self._size / 2, centre + self._size / 2])

    def move(self, by: np.ndarray) -> None:
        """Follow the camera."""
        self._centre = self._centre + by

    def spread_at(self, time: float) -> float:
        """The standard deviation of the predicted centre, in box sizes."""
        return math.sqrt(self._covariance_at(time)[0])

    def update(self, time: float, box: np.ndarray) -> None:
        elapsed = time - self.time
        position, cross, velocity = self._covariance_at(time)
        total = position + _MEASUREMENT_VARIANCE
        predicted = self._centre + self._velocity * elapsed
        size, surprise = box[2:] - box[:2], (box[:2] + box[2:]) / 2 - predicted
        slack = ((1 - _SWAY) * self._size - size).clip(0) / 2
        surprise -= surprise.clip(-slack, slack)
        self.leap = math.sqrt(surprise @ surprise / max(1, size.prod()))
        is_fast = self._is_new and elapsed > 0 and self.leap > _SURPRISE * math.sqrt(total)
        self._centre = predicted + (1 if is_fast else position / total) * surprise
        ratios = size / self._size.clip(1e-9)
        self.trust = min(1, ratios.min() / max(1e-9, (1 - _SWAY) * min(1, ratios.max()))) ** _DISTRUST
        self._velocity = self._velocity + (1 / elapsed if is_fast else self.trust * cross / total) * surprise
        whole = np.maximum(size, self._size * min(1, ratios.max()))
        self._size = (
            self._size
            - math.expm1(-elapsed / _SIZE_SECONDS) * (whole - self._size) * self.trust
            - math.expm1(-elapsed / _SHAPE_SECONDS) * (size - whole)
        )
        self._is_new = False
        kept = _MEASUREMENT_VARIANCE / total
        self._covariance, self.time = (position * kept, cross * kept, velocity - cross**2 / total), time

    def stay_within(self, time: float, box: np.ndarray) -> None:
        """For a box that holds another object too, and so says nothing of this one's speed or size."""
        predicted = self._centre + self._velocity * (time - self.time)
        middle, slack = (box[:2] + box[2:]) / 2, np.abs(box[2:] - box[:2] - self._size) / 2
        self._centre = predicted.clip(middle - slack, middle + slack)
        self._covariance, self.time, self.leap, self.trust = self._covariance_at(time), time, 0.0, 0.0

    def _covariance_at(self, time: float) -> tuple[float, float, float]:
        elapsed = time - self.time
        position, cross, velocity = self._covariance
        return (
            position + elapsed * (2 * cross + elapsed * velocity + _POSITION_VARIANCE_RATE),
            cross + elapsed * velocity,
            velocity + elapsed * _VELOCITY_VARIANCE_RATE,
        )
