"""A Kalman filter for a box whose centre moves at a nearly constant velocity.

Times are in seconds, so that dropped frames and variable rates need no care, and the uncertainties are
in box sizes. They are ByteTrack's, converted from 30 frames a second. Both axes have the same
covariance, so three numbers hold it.
"""

import math

import numpy as np

_MEASUREMENT_VARIANCE = 0.05**2
_POSITION_VARIANCE_RATE = 0.05**2 * 30
_VELOCITY_VARIANCE_RATE = (30 / 160) ** 2 * 30
_FIRST_VELOCITY_VARIANCE = (300 / 160) ** 2
_SIZE_SECONDS = 0.1  # the size follows the detections with this lag, which evens out their jitter


class Motion:
    """The estimate for one object, as of `time`, when it was last seen."""

    def __init__(self, time: float, box: np.ndarray) -> None:
        self.time = time
        self._centre, self._size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        self._velocity = np.zeros(2)
        self._covariance = (_MEASUREMENT_VARIANCE, 0.0, _FIRST_VELOCITY_VARIANCE)

    def box_at(self, time: float) -> np.ndarray:
        centre = self._centre + self._velocity * (time - self.time)
        return np.concatenate([centre - self._size / 2, centre + self._size / 2])

    def spread_at(self, time: float) -> float:
        """The standard deviation of the predicted centre, in box sizes."""
        return math.sqrt(self._covariance_at(time)[0])

    def update(self, time: float, box: np.ndarray) -> None:
        elapsed = time - self.time
        position, cross, velocity = self._covariance_at(time)
        total = position + _MEASUREMENT_VARIANCE
        predicted = self._centre + self._velocity * elapsed
        surprise = (box[:2] + box[2:]) / 2 - predicted
        self._centre = predicted + position / total * surprise
        self._velocity = self._velocity + cross / total * surprise
        self._size = self._size - math.expm1(-elapsed / _SIZE_SECONDS) * (box[2:] - box[:2] - self._size)
        kept = _MEASUREMENT_VARIANCE / total
        self._covariance, self.time = (position * kept, cross * kept, velocity - cross**2 / total), time

    def _covariance_at(self, time: float) -> tuple[float, float, float]:
        elapsed = time - self.time
        position, cross, velocity = self._covariance
        return (
            position + elapsed * (2 * cross + elapsed * velocity + _POSITION_VARIANCE_RATE),
            cross + elapsed * velocity,
            velocity + elapsed * _VELOCITY_VARIANCE_RATE,
        )
