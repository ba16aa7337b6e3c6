"""The object detector for people without a GPU."""

from detector.base.errors import DetectorError, DetectorWarning
from detector.base.lazy import lazy_exports

_MODULES = {
    "Detections": "scanning.detections",
    "Detector": "model",
    "Line": "tracking.regions",
    "Tracker": "tracking.tracker",
    "Zone": "tracking.regions",
    "blur": "reports.obscuring",
    "compare": "comparison.compare",
    "draw": "reports.drawing",
    "evaluate": "evaluation.evaluate",
    "from_words": "words",
    "load": "model",
    "track": "batch.stream",
    "train": "learning.trainer",
}

__all__ = ["DetectorError", "DetectorWarning", *_MODULES]
__getattr__ = lazy_exports(__name__, _MODULES)


def __dir__() -> list[str]:
    return __all__
