"""Scoring every window with a kernel machine, as the thesis does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from detector.scanning import boxes as geometry
from detector.scanning.candidates import Candidates, Site
from detector.scanning.proposers import Proposer, Search
from detector.scanning.proposers.templates import level_steps
from detector.scanning.pyramid import Pyramid
from detector.scanning.readers.crops import Crops
from detector.scanning.stage import Stage
from detector.scanning.zooms import Zoomer

LEVELS_PER_OCTAVE = 4
POSITIONS_PER_OBJECT = 12
"""Windows step by a twelfth of the object's shorter side, in whole pixels: one, for a 19×19 face."""

PIXELS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class EveryWindow(Proposer):
    """The windows that a stage on crops does not rule out. A `stride`, in pixels, looks at fewer than all."""

    stage: Stage
    stride: int = 0
    threshold: float = -0.75

    @classmethod
    def propose(cls, image: Zoomer, searches: Sequence[Search]) -> Iterator[tuple[int, Site, Candidates]]:
        for index, (own, low, high) in enumerate(searches):
            nothing = Candidates.of(np.zeros((0, 4)), np.zeros((0, own.stage.decision.outputs)))
            yield index, Site(image), Candidates.join([nothing, *own._bands(image.pyramid, low, high)])

    def _bands(self, pyramid: Pyramid, low: float, high: float) -> Iterator[Candidates]:
        crops = self.stage.reader
        assert isinstance(crops, Crops)
        window = crops.window
        size, object_size = np.array(
            [[window.width, window.height], [window.object_width, window.object_height]]
        )
        stride = self.stride or max(int(min(*object_size, *size) // POSITIONS_PER_OBJECT), 1)
        margin_x, margin_y = np.maximum((size - object_size) // 2, 0).astype(int)
        for step in level_steps(window, low, high, LEVELS_PER_OCTAVE, pyramid.width, pyramid.height):
            width = max(round(pyramid.width / step) + 2 * margin_x, window.width)
            last_top = max(round(pyramid.height / step) + margin_y - window.height, -margin_y)
            columns = (width - window.width) // stride + 1
            rows = max(PIXELS_AT_ONCE // (columns * window.width * window.height), 1)
            for top in range(-margin_y, last_top + 1, rows * stride):
                height = min((rows - 1) * stride, last_top - top) + window.height
                band = pyramid.region(-margin_x, top, width, height, step)
                scores = crops.score_windows(band, self.stage.decision, stride)[0]
                passed = scores.max(2) > self.threshold
                corners = np.argwhere(passed)[:, ::-1] * stride + (-margin_x, top)
                yield Candidates.of(geometry.around(corners + size / 2, object_size) * step, scores[passed])
