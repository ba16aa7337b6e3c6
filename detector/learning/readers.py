"""Fitting a stage's reader: any representation, and the features that it keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.base.cores import by_rows
from detector.features.registry import Chain, make_representation
from detector.learning.recipe import CropRecipe, StageRecipe
from detector.learning.scenes import Scene
from detector.scanning.readers import Reader
from detector.scanning.readers.pooling import Pooling
from detector.scanning.readers.tokens import Tokens

MOST_FOR_REPRESENTATION = 4_000


class PoolingLearner:
    """`raw` gives the inputs that samples are kept as, and `transform` their features, as `reader` does."""

    def __init__(self, pooling: Pooling | Tokens) -> None:
        self.raw = self.reader = pooling

    def fit(self, inputs: np.ndarray, signs: np.ndarray, random: np.random.Generator) -> None:
        pass

    def keep(self, columns: np.ndarray) -> None:
        self.reader = replace(self.raw, columns=tuple(columns.tolist()))

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        return inputs[:, self.reader.columns] if self.reader.columns else inputs

    def again(self, mirror: bool) -> Reader:
        """The reader of a second pass."""
        return self.reader


class CropLearner:
    """Samples are kept as they leave any network, so that each crop goes through it only once.

    Making one checks the recipe against the window that the objects need, and reads no pixels.
    """

    def __init__(self, own: CropRecipe, recipe: StageRecipe, scenes: Sequence[Scene]) -> None:
        # These are compiled, so only a stage on crops imports them.
        from detector.features.checking import try_representation
        from detector.learning.windows import crop_window
        from detector.scanning.readers.crops import Crops

        window = crop_window(scenes, own)
        try_representation(
            own.features, window.width, window.height, recipe.kernel or "gaussian", recipe.select
        )
        frozen, self._learned = make_representation(own.features).split_after_network()
        self.raw = Crops(
            window, frozen.fit(np.zeros((1, window.height, window.width, 3), np.uint8)), reach=own.reach
        )

    @property
    def reader(self) -> Reader:
        return replace(self.raw, representation=Chain([*self.raw.representation.steps, *self._learned.steps]))

    def fit(self, inputs: np.ndarray, signs: np.ndarray, random: np.random.Generator) -> None:
        few = np.sort(random.permutation(np.flatnonzero(signs))[:MOST_FOR_REPRESENTATION])
        self._learned.fit(inputs[few], signs[few])

    def keep(self, columns: np.ndarray) -> None:
        from detector.features.columns import Columns

        self._learned = Chain([*self._learned.steps, Columns.of(columns)])

    def transform(self, inputs: np.ndarray) -> np.ndarray:
        return by_rows(self._learned.transform, inputs)

    def again(self, mirror: bool) -> Reader:
        return replace(self.reader, mirrored=mirror, reach=min(self.raw.reach, 1))  # type: ignore[type-var]


ReaderLearner = PoolingLearner | CropLearner


def reader_learner(recipe: StageRecipe, scenes: Sequence[Scene]) -> ReaderLearner:
    own = recipe.features
    return CropLearner(own, recipe, scenes) if isinstance(own, CropRecipe) else PoolingLearner(own)
