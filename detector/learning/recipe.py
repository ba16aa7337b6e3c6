"""Everything about training that the data does not decide.

The defaults were chosen on training images that the sets' twenty-image parts leave out.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from detector.features.registry import Features
from detector.learning.scenes import LEAST_IMAGES
from detector.scanning.readers.pooling import Pooling
from detector.scanning.readers.tokens import Tokens
from detector.scanning.stage import DUPLICATE_OVERLAP

if TYPE_CHECKING:
    from detector.learning.proposing import ProposerRecipe


@dataclass(frozen=True)
class Augmentation:
    """How the views of a scene vary.

    Attributes:
        rotate: in degrees, either way.
        octaves: the range by which a view is shrunk or enlarged.
        exposure: scales the spread of gamma, gain and tint.
        degrade, grey: the probabilities of blur or heavy compression, and of losing all colour.
    """

    mirror: bool = True
    rotate: float = 8.0
    octaves: tuple[float, float] = (-0.7, 0.3)
    exposure: float = 1.0
    degrade: float = 0.0
    grey: float = 0.0

    @property
    def turns(self) -> bool:
        """An object's box may then be as wide as it was high."""
        return self.rotate > 45


class Copies(NamedTuple):
    """So many copies of each box, moved and resized at random, with deviations relative to its size."""

    each: float
    shift: float
    resize: float


NEAR_MISSES = Copies(2, 0.084, 0.144)
"""As far off as the candidates of new objects will be."""


@dataclass(frozen=True)
class Sampling:
    """Which boxes of a view a stage may learn from, beside its candidates.

    Attributes:
        samples: the least and the most in all. Right boxes and likely wrong ones are drawn first.
        of_likely, of_objects: copies of the likely candidates, and of the labelled boxes.
        anywhere: random boxes in each view.
        overlaps: a box's target rises from −1 to 1 as its overlap with an object goes from one to the other.
    """

    samples: tuple[int, int] = (9_000, 40_000)
    of_likely: Copies = NEAR_MISSES
    of_objects: tuple[Copies, ...] = (NEAR_MISSES,)
    anywhere: int = 0
    overlaps: tuple[float, float] = (0.35, 0.7)


class Bootstrap(NamedTuple):
    """Up to `rounds` more rounds on a stage's false alarms among all windows, `stride` pixels apart.

    Each takes the `worst` few from each of so many `views`.
    """

    rounds: int
    views: int
    stride: int
    worst: int = 70


@dataclass(frozen=True)
class CropRecipe:
    """A representation of each candidate's crop.

    Attributes:
        size: the window's width and height. None: 64 gradient cells of the objects' shape, and a margin.
        fill: the share of those sides that the object takes, where the data shows what is around it.
            Above 1, the window shows only the middle of the object.
        padded: the window also holds the border that gradient cells need.
        reach: search so many pixels around each candidate, in place of a box regression. Later passes take 1.
    """

    features: Features = "patches:atoms=96:keep=true:pad=false"
    size: tuple[int, int] | None = None
    fill: float | tuple[float, float] = 1.0
    padded: bool = True
    reach: int = 0


@dataclass(frozen=True)
class StageRecipe:
    """One stage.

    Attributes:
        select: how many of the features to keep.
        classifier, kernel: SPECs; see `make_classifier`.
        candidates: the wrong candidates per image that the parts before it may hand on. None: as they do.
        fitted: the most samples for a classifier that cannot take all. None: what suits its solver.
        refit: such a classifier finally learns from the held-out images too.
        rank: cut a classifier of degree 2 down to so many axes, which makes it small and quick.
        carries: the shares of the earlier score to choose from, the usual one first; see `Stage`.
        second_look: a second pass judges so many wrong candidates per image, mirrored and at their new boxes.
        distinct: see `Stage`.
        lowest: the score that a detection needs.
    """

    features: Pooling | Tokens | CropRecipe = field(default_factory=Pooling)
    select: int | None = None
    classifier: str | None = None
    kernel: str | None = None
    candidates: float | None = 90
    sampling: Sampling = field(default_factory=Sampling)
    bootstrap: Bootstrap | None = None
    fitted: int | None = None
    refit: bool = True
    rank: int | None = None
    refiner_ridge: float = 5e-3
    carries: tuple[float, ...] = (0.3,)
    second_look: float = 0
    distinct: float = DUPLICATE_OVERLAP
    lowest: float = -0.95


@dataclass(frozen=True)
class Recipe:
    """A whole component.

    Attributes:
        views: images are viewed repeatedly, each at least twice, until there are about so many views.
        folds: for the cross-validation that gives the calibration and the figures.
        min_size: the default least height to look for, with no greatest. None: both from the data.
        least_images: a class that fewer images show is not measured.
        exclusive: classes exclude one another, unless the labels show otherwise.
        try_turns: validation may advise full turns.
    """

    proposer: "ProposerRecipe"
    stages: tuple[StageRecipe, ...] = (StageRecipe(),)
    augmentation: Augmentation = field(default_factory=Augmentation)
    views: int = 80
    folds: int = 4
    min_size: float | None = None
    least_images: int = LEAST_IMAGES
    exclusive: bool = True
    try_turns: bool = False
    seed: int = 0
