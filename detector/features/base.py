"""What a representation is."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from detector.base.errors import InvalidValueError
from detector.base.records import Record, get


@dataclasses.dataclass(eq=False)
class Representation:
    """A scikit-learn transformer of image windows, which does not need scikit-learn to be imported.

    Windows are uint8, (n, height, width) or (n, height, width, 3). The last step of a chain gives
    (n, d) float32; an earlier one gives windows again, or vectors for a step that takes vectors.
    A subclass is a dataclass whose fields are its settings. What it learns are arrays, in
    attributes whose names end in an underscore. Once released, its meaning never changes.
    """

    name: ClassVar[str]
    sees_grey: ClassVar[bool] = False  # it would turn colour windows grey, so it may be given grey ones
    is_outside: ClassVar[bool] = False

    def fit(self, windows: np.ndarray, y: np.ndarray | None = None) -> Self:
        """Learn from training windows; `y` is above zero for the positives."""
        return self

    def transform(self, windows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit_transform(self, windows: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
        return self.fit(windows, y).transform(windows)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **settings: Any) -> Self:
        known = self.get_params()
        for key, value in settings.items():
            if key not in known:
                choices = ", ".join(known) or "none"
                raise InvalidValueError(f"{self.name} has no setting {key!r}; its settings are: {choices}.")
            setattr(self, key, value)
        return self

    def require_savable(self) -> None:
        """Raise InvalidValueError if a model file could not hold it."""

    def to_record(self) -> Record:
        learned = {key[:-1]: value for key, value in vars(self).items() if key.endswith("_")}
        return {"name": self.name, "settings": self.get_params(), "learned": learned}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild it. A subclass that hands learned arrays to compiled code must check their shapes."""
        step = cls().set_params(**get(record, "settings", dict))
        learned = get(record, "learned", dict)
        for key in learned:
            value = get(learned, key, np.ndarray)
            setattr(step, f"{key}_", value.astype(np.float32) if value.dtype == np.float16 else value)
        return step

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags(), requires_fit=False)
