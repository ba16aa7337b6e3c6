"""The object detector for people without a GPU."""

from detector.base.errors import DetectorError, DetectorWarning
from detector.base.lazy import lazy_exports

_MODULES = {
    "Detections": "scanning.detections",
    "Detector": "model",
    "compare": "comparison.compare",
    "evaluate": "evaluation.evaluate",
    "load": "model",
    "track": "batch.stream",
    "train": "learning.trainer",
}

__all__ = ["DetectorError", "DetectorWarning", *_MODULES]
__getattr__ = lazy_exports(__name__, _MODULES)
