"""Training images: mosaics of up to four photos, each zoomed, turned, mirrored and exposed at random.

All photos lie in one tensor, and a batch is made where the network is, so a GPU never waits for one.
"""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training.learned_map.network import CONTRAST, GREY
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, LANDMARKS, NAMES, Photo
from training.learned_map.store import Store

SQUEEZED = "coco-small"
"""Its photos were made square, and most were wider than high."""

RARE = 0.015
"""A class in a smaller share of the photos than this has them drawn more often."""

MOST_IN_PHOTO, MOST_IN_MOSAIC = 256, 160
SMALLEST_FACE, SMALLEST_OBJECT = 6, 12
ALWAYS_CUT = 640
"""A smaller mosaic is cut into panes less often, so that its objects are not all small."""


class Batch(NamedTuple):
    """Rows that only fill up `objects` have the class -1. A mosaic is `complete` if no object lacks a row."""

    pixels: Tensor
    objects: Tensor
    complete: Tensor


class Panes(NamedTuple):
    """For each of each mosaic's four panes. A pane's point p shows its photo's `inverse` p + `origin`."""

    start: Tensor
    extent: Tensor
    inverse: Tensor
    origin: Tensor
    cover: Tensor
    fill: Tensor
    mixing: Tensor
    gamma: Tensor
    noise: Tensor


class Mix(NamedTuple):
    """What the mosaics show.

    Attributes:
        weights: how often each set's photos are drawn.
        overturned: the share of the empty photos that are not shown upright.
        largest_face: the greatest height to which a face set's photo is zoomed for its face.
    """

    weights: Mapping[str, float]
    overturned: float = 0
    largest_face: float = 100


class Mosaics:
    def __init__(
        self, store: Store, photos: list[Photo], mix: Mix, device: str, compiled: Callable = lambda f: f
    ) -> None:
        photos = [
            photo for photo in photos if photo.source in mix.weights and len(photo.objects) <= MOST_IN_PHOTO
        ]
        self._most = max(1, *(len(photo.objects) for photo in photos))
        self.device, self._mix, self._render = device, mix, compiled(_render)
        self.extents = self._tensor([store.size(photo) for photo in photos])
        lengths = self.extents.long().prod(1)
        self.starts = _starts(lengths)
        self.pixels = torch.empty(int(lengths.sum()), 3, dtype=torch.uint8, device=device)

        def unpack(photo: Photo, place: Tensor) -> None:
            place.copy_(torch.from_numpy(store.image(photo)).flatten(0, 1))

        with ThreadPoolExecutor() as pool:
            list(pool.map(unpack, photos, self.pixels.split(lengths.tolist())))
        self.rows = self._tensor(np.vstack([*(photo.objects for photo in photos), np.zeros(16)]))
        self.counts = self._tensor([len(photo.objects) for photo in photos]).long()
        self.real = self._tensor([(photo.objects[:, IGNORED] == 0).sum() for photo in photos])
        self.first_rows = _starts(self.counts)
        self.of_faces = self._tensor([photo.source in ("wider", "mafa", "fddb") for photo in photos]) > 0
        self.squeezed = self._tensor([photo.source == SQUEEZED for photo in photos])
        weights = self._tensor([mix.weights[photo.source] for photo in photos] * _repeats(photos))
        self.odds = [(w / w.sum()).cumsum(0) for w in (weights, weights * (1 - 0.8 * self.squeezed))]
        self._corners = self._tensor([(0, 0), (1, 0), (0, 1), (1, 1)]) > 0
        self._mirrored = self._tensor([2, 3, 0, 1, 4, 5, 8, 9, 6, 7]).long()
        self._brightness, self._identity = self._tensor([0.3, 0.59, 0.11]), self._tensor(np.eye(3))

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32)).to(self.device)

    def draw(self, count: int, side: int) -> Batch:
        def uniform(low: float = 0, high: float = 1, *shape: int) -> Tensor:
            return torch.empty(count, 4, *shape, device=self.device).uniform_(low, high)

        def normal(spread: float, *shape: int) -> Tensor:
            return torch.empty(count, 4, *shape, device=self.device).normal_(0, spread)

        is_cut = uniform(0, ALWAYS_CUT, 2) < side
        cut = torch.where(is_cut, uniform(0.33 * side, 0.67 * side, 2).round(), side)[:, :1]
        low, high = torch.where(self._corners, cut, 0), torch.where(self._corners, side, cut)
        size = (high - low).clamp(min=1)
        small, large = (torch.searchsorted(odds, uniform()) for odds in self.odds)
        photo = torch.where(size.prod(2) > 0.45 * side**2, large, small).clamp(max=len(self.starts) - 1)
        extent, of_faces = self.extents[photo], self.of_faces[photo]

        focus = self.rows[self.first_rows[photo] + (uniform() * self.real[photo]).long()]
        focused = (self.real[photo] > 0) & (uniform() < 0.8)
        stretch = (normal(0.07) + 0.09 * self.squeezed[photo]).exp()
        stretch = torch.stack([stretch, 1 / stretch], 2)
        ratios = size / extent / stretch
        covering = ratios.amax(2) ** 0.7 * ratios.amin(2) ** 0.3
        height = uniform(math.log(8), math.log(self._mix.largest_face)).exp()
        for_face = height / (focus[..., 3] - focus[..., 1]).clamp(min=1)
        for_face = for_face.maximum(0.75 * covering).minimum(covering.clamp(min=1.8))
        zoom = covering * uniform(-0.3, 0.45).exp()
        zoom = torch.where(of_faces & focused & (focus[..., CLASS] == FACE), for_face, zoom).clamp(min=0.4)
        zoom = torch.where(uniform() < 0.03, uniform(1.5, 5), zoom)
        scale = zoom[..., None] * stretch
        centre = torch.where(focused[..., None], _centres(focus), uniform(0, 1, 2) * extent)
        centre, half = centre + uniform(-0.35, 0.35, 2) * size / scale, size / scale / 2
        centre = centre.clamp(half.minimum(extent - half), half.maximum(extent - half))
        turn = normal(1) * torch.where(of_faces, 0.33, 0.1) * (uniform() < 0.33)
        # Blurring searches all four turns, and an animal's head on its side looks like a face.
        overturned = (self.counts[photo] == 0) & (uniform() < self._mix.overturned)
        turn = turn + overturned * uniform(1, 4).floor() * math.pi / 2
        mirrored = uniform() < 0.5
        sign, cos, sin = 1 - 2 * mirrored, turn.cos(), turn.sin()
        rotation = torch.stack([sign * cos, -sign * sin, sin, cos], 2).unflatten(2, (2, 2))
        linear, inverse = rotation * scale[:, :, None], rotation.mT / scale[..., None]
        middle = (low + high) / 2

        # A patch of one colour covers a part of some objects.
        sides = focus[..., 2:4] - focus[..., :2]
        spot, reach = _centres(focus) + uniform(-0.5, 0.5, 2) * sides, uniform(0.1, 0.33, 2) * sides
        reach = reach * (focused & (uniform() < 0.2))[..., None]

        saturation = (uniform(0.5, 1.5) * (uniform() > 0.12))[..., None, None]
        mixing = saturation * (self._identity + normal(0.04, 3, 3)) + (1 - saturation) * self._brightness
        gain = (normal(0.2) - 0.03).exp() * torch.where(uniform() < 0.06, uniform(0.25, 0.6), 1)
        panes = Panes(
            self.starts[photo], extent, inverse, centre - _apply(inverse, middle),
            torch.cat([spot - reach, spot + reach], 2),
            torch.where(uniform(0, 1, 1) < 0.5, 0.5, uniform(0, 1, 1) + normal(0.1, 3)),
            mixing * gain[..., None, None], normal(0.22).exp(), uniform(0, 0.07) * (uniform() < 0.2),
        )  # fmt: skip
        pixels = self._render(self.pixels, panes, cut[:, 0].contiguous(), side).permute(0, 3, 1, 2)
        rows = self._moved(
            photo, linear, middle - _apply(linear, centre), mirrored, torch.cat([low, high], 2)
        )
        shown = rows[..., CLASS] >= 0
        most = min(self._most + 3, MOST_IN_MOSAIC)
        order = (shown * (3 - rows[..., IGNORED])).topk(most).indices
        return Batch(pixels, rows.take_along_dim(order[..., None], 1), shown.sum(1) <= most)

    def _moved(self, photo: Tensor, linear: Tensor, shift: Tensor, mirrored: Tensor, frame: Tensor) -> Tensor:
        """(mosaics, rows, 16), with the class -1 in those that do not show."""
        places = torch.arange(self._most, device=self.device)
        rows = self.rows[(self.first_rows[photo][..., None] + places).clamp(max=len(self.rows) - 1)]
        linear, shift, frame = linear[:, :, None], shift[:, :, None], frame[:, :, None]
        sides = _apply(linear**2, (rows[..., 2:4] - rows[..., :2]) ** 2).sqrt()  # around a turned ellipse
        centres = _apply(linear, _centres(rows)) + shift
        low, high = ((centres + sign * sides / 2).clamp(frame[..., :2], frame[..., 2:]) for sign in (-1, 1))
        points = _apply(linear[:, :, None], rows[..., LANDMARKS].unflatten(3, (5, 2))) + shift[:, :, None]
        points = torch.where(
            mirrored[..., None, None], points.flatten(3)[..., self._mirrored], points.flatten(3)
        )
        visible, is_face = high - low, rows[..., CLASS] == FACE
        too_small = visible.amax(3) < torch.where(is_face, SMALLEST_FACE, SMALLEST_OBJECT)
        cut_off = visible.prod(3) < torch.where(is_face, 0.4, 0.25) * sides.prod(3)
        shown = (places < self.counts[photo][..., None]) & (visible.amin(3) > 2)
        flags = torch.where(shown, rows[..., CLASS], -1), rows[..., IGNORED].maximum(too_small | cut_off)
        return torch.cat([low, high, torch.stack(flags, 3), points], 3).flatten(1, 2)


def _repeats(photos: list[Photo]) -> np.ndarray:
    shows = np.zeros((len(photos), len(NAMES)))
    for row, photo in zip(shows, photos, strict=True):
        row[photo.objects[photo.objects[:, IGNORED] == 0, CLASS].astype(int)] = 1
    repeats = np.sqrt(RARE / (shows.mean(0) + 1e-9)).clip(1, 2.5)
    return (shows * repeats).max(1).clip(0.7)


def _starts(lengths: Tensor) -> Tensor:
    return lengths.cumsum(0) - lengths


def _centres(rows: Tensor) -> Tensor:
    return rows[..., BOX].unflatten(-1, (2, 2)).mean(-2)


def _apply(matrices: Tensor, points: Tensor) -> Tensor:
    return (matrices * points[..., None, :]).sum(-1)


def _render(pixels: Tensor, panes: Panes, cut: Tensor, side: int) -> Tensor:
    """(mosaics, side, side, 3). It is written pixel by pixel, so that the compiler makes one loop of it."""
    across = torch.arange(side, device=cut.device) + 0.5
    x, y = across[None, None], across[None, :, None]
    right, below = x > cut[:, 0, None, None], y > cut[:, 1, None, None]

    def own(values: Tensor) -> list[Tensor]:
        """Each of a pane's values, at its pixels."""
        return [
            torch.where(below, torch.where(right, v[3], v[2]), torch.where(right, v[1], v[0]))
            for v in values.reshape(len(values), 4, -1, 1, 1).permute(2, 1, 0, 3, 4)
        ]

    (start,), (width, height), inverse, origin, cover, fill, mixing, (gamma,), (noise,) = map(own, panes)
    u, v = inverse[0] * x + inverse[1] * y + origin[0], inverse[2] * x + inverse[3] * y + origin[1]
    covered = (u > cover[0]) & (v > cover[1]) & (u < cover[2]) & (v < cover[3])
    blank = (u < 0) | (v < 0) | (u > width) | (v > height) | covered
    u, v = (u - 0.5).clamp(min=0).minimum(width - 1.001), (v - 0.5).clamp(min=0).minimum(height - 1.001)
    first = start + v.long() * width.long() + u.long()
    corners = [first + step for step in (0, 1, width.long(), width.long() + 1)]
    colours = []
    for channel in pixels.unbind(1):
        a, b, c, d = (channel[corner] / 255 for corner in corners)
        colours.append(a.lerp(b, u.frac()).lerp(c.lerp(d, u.frac()), v.frac()))
    grain, channels = (torch.rand_like(u) - 0.5) * 2 * noise, []
    for index in range(3):
        red, green, blue = (mixing[3 * index + other] * colours[other] for other in range(3))
        value = red + green + blue
        channels.append(torch.where(blank, fill[index], value.clamp(1e-4, 1) ** gamma + grain).clamp(0, 1))
    return (torch.stack(channels, 3) * 255 - GREY) / CONTRAST
