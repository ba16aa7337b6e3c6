"""The contact sheet of a `--blur` run, for finding leaks without watching every frame."""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from detector.batch.job import Done, Outcome
from detector.batch.outputs import Outputs
from detector.batch.tasks import Task
from detector.io.images import open_image
from detector.io.ownership import writing_own
from detector.io.results.result import as_detections
from detector.reports.page import image_uri, render
from detector.scanning.boxes import covered
from detector.scanning.detections import Detections

_MOST_TRACKS, _MOST_MOMENTS, _MOST_DOUBTS, _MOST_NAMES = 2000, 36, 96, 200
_MOMENT_SECONDS = 1.0  # a video gives at most one moment in each such span
_CROP_SIDE, _FRAME_SIDE = 160, 480
_CONTEXT = 0.9  # from a crop's middle to its edge, in longer sides of the box


@dataclass
class _Card:
    rank: float
    uri: str
    where: str
    text: str
    track: int = -1


class _Gallery:
    """The best cards, with one for each key. A picture is made only if it gets in."""

    def __init__(self, most: int) -> None:
        self.cards: dict[Hashable, _Card] = {}
        self.is_cut = False
        self._most, self._floor = most, -math.inf

    def offer(self, key: Hashable, rank: float, make: Callable[[], _Card]) -> None:
        if rank > (self.cards[key].rank if key in self.cards else self._floor):
            self.cards[key] = make()
        if len(self.cards) > self._most:
            self._floor = self.cards.pop(min(self.cards, key=lambda each: self.cards[each].rank)).rank
            self.is_cut = True

    def best_first(self) -> list[_Card]:
        return sorted(self.cards.values(), key=lambda card: -card.rank)


class Review:
    """Gathers its pictures while the run goes on, in bounded memory."""

    def __init__(self, path: Path, outputs: Outputs, max_pixels: int) -> None:
        self.path, self._outputs, self._max_pixels = path, outputs, max_pixels
        self._blurred = next(copy for copy in outputs.copies if copy.hides)
        self._tracks, self._moments = _Gallery(_MOST_TRACKS), _Gallery(_MOST_MOMENTS)
        self._doubts = _Gallery(_MOST_DOUBTS)
        self._untouched: dict[str, str] = {}
        self._latest_hidden = ""

    @contextmanager
    def writing(self) -> Iterator[Callable[[Done], None]]:
        with writing_own(self.path) as draft:
            yield lambda done: self._add(*done)
            html = render(
                "review.html",
                tracks=self._tracks,
                moments=self._moments,
                doubts=self._doubts,
                spared=self._outputs.spared,
                untouched=list(self._untouched.items())[:_MOST_NAMES],
                untouched_count=len(self._untouched),
            )
            draft.write_bytes(html.encode(errors="replace"))  # file names need not be valid Unicode

    def _add(self, task: Task, outcome: Outcome) -> None:
        name, hidden = task.source.name, as_detections(outcome.result.found)
        if outcome.result.error is not None:
            self._untouched[name] = outcome.result.error
            return
        if len(hidden):
            self._latest_hidden = name
            self._untouched.pop(name, None)
        elif name != self._latest_hidden:
            self._untouched[name] = "nothing was hidden"
        where, video, pixels = _where(task), task.source.video, cache(partial(self._pixels, task))
        bare = outcome.bare or Detections.empty()
        is_spared = self._outputs.spares(bare)

        def card(found: Detections) -> _Card:
            track = -1 if found.tracks is None else int(found.tracks[0])
            text = f"{found.labels[0]}, {found.scores[0]:.2f}"
            return _Card(found.scores[0], _crop(pixels(), found.xyxy[0]), where, text, track)

        def moment() -> _Card:
            guessed = int((hidden.scores == 0).sum())
            text = (
                f"{guessed} of {len(hidden)} boxes guessed"
                if guessed
                else f"lowest score {hidden.scores.min():.2f}"
            )
            copy = self._outputs.paint(self._blurred, task, pixels(), outcome.result)
            small = Image.fromarray(copy)
            small.thumbnail((_FRAME_SIDE, _FRAME_SIDE))
            return _Card(doubt, image_uri(np.asarray(small)), where, text)

        for found in (*_each(hidden), *_each(bare[is_spared])):
            if found.tracks is not None and found.tracks[0] >= 0:
                self._tracks.offer((video, found.tracks[0]), found.scores[0], partial(card, found))
        if len(hidden):
            doubt = float((1 - hidden.scores).sum())
            self._moments.offer((video, task.clock // _MOMENT_SECONDS), doubt, moment)
        for found in _each(bare[~is_spared]):
            if not len(hidden) or covered(found.xyxy, hidden.xyxy).max() < 0.5:
                self._doubts.offer((video, _place(found.xyxy[0])), found.scores[0], partial(card, found))

    def _pixels(self, task: Task) -> np.ndarray:
        if task.picture is not None:
            return task.picture.pixels
        with open_image(task.source.name, self._max_pixels) as file:
            return file.read().pixels


def _each(found: Detections) -> Iterator[Detections]:
    return (found[index] for index in range(len(found)))


def _where(task: Task) -> str:
    if task.time is not None:
        return f"{task.source.name} at {int(task.time // 60)}:{task.time % 60:04.1f}, frame {task.frame}"
    return task.source.name + ("" if task.frame is None else f", frame {task.frame}")


def _place(box: np.ndarray) -> tuple[int, ...]:
    """The same for most boxes on one thing that stands still."""
    side = 2 ** math.ceil(math.log2(max(1, *(box[2:] - box[:2]))))
    return side, *((box[:2] + box[2:]) // (4 * side)).astype(int).tolist()


def _crop(pixels: np.ndarray, box: np.ndarray) -> str:
    """The box, outlined in its surroundings."""
    middle, half = (box[:2] + box[2:]) / 2, _CONTEXT * max(1, *(box[2:] - box[:2]))
    (left, top), (right, bottom) = (middle - half).clip(0).astype(int), (middle + half).astype(int) + 1
    part = Image.fromarray(pixels[top:bottom, left:right])
    crop = ImageOps.contain(part, (_CROP_SIDE, _CROP_SIDE))
    ImageDraw.Draw(crop).rectangle(
        ((box - (left, top, left, top)) * crop.width / part.width).tolist(), outline="#ffd60a"
    )
    return image_uri(np.asarray(crop))
