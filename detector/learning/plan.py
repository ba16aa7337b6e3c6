"""How much work training does. The defaults suit a few dozen images and a minute; recipes raise them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from detector.features.maps import FeatureMap, GradientCells
from detector.features.registry import Features


@dataclass(frozen=True)
class Augmentation:
    """How the views of a scene vary. From `shrink` on, each is a probability.

    `pixels` bounds the finest level that is scanned: a view of a larger scene shows only a part of it.
    `exposure` scales the spread of gamma, contrast and tint.
    """

    mirror: bool = True
    rotate: float = 8.0
    pixels: int = 160_000
    exposure: float = 1.5
    shrink: float = 0.3
    degrade: float = 0.2
    grey: float = 0.0
    cut: float = 0.0


class Copies(NamedTuple):
    """A share of copies of a box, moved and resized at random, with deviations relative to its size."""

    share: float = 0.0
    shift: float = 0.0
    resize: float = 0.0


NO_COPIES = Copies()


@dataclass(frozen=True)
class Recipe:
    """Which boxes of a view become samples.

    Attributes:
        around_objects: the share of the samples spent around objects. Of those, these are shares:
        exact, loose: copies of the labelled boxes, close to them and well off them.
        close: candidates that overlap an object by `close_overlap` or more.
        hard: of the other samples, the share that are the best-scoring wrong candidates; likewise
        other_classes: copies of the boxes of other classes, and
        anywhere: random boxes. None: as many as the wrong candidates fall short.
        in_partial: in a partly labelled image, the most wrong candidates for each sample around an object.
        positive_overlap: a box that overlaps an object so much is a positive.
        refinable_overlap: a box that overlaps an object so much teaches the box regression.
    """

    around_objects: float = 0.5
    exact: Copies = NO_COPIES
    loose: Copies = NO_COPIES
    close: float = 0.0
    close_overlap: float = 0.38
    hard: float = 1.0
    other_classes: float = 0.0
    anywhere: float | None = 0.0
    in_partial: float = 0.25
    positive_overlap: float = 0.6
    refinable_overlap: float = 0.35


TEMPLATE_START = Recipe(0.4, Copies(1, 0.035, 0.05), Copies(1 / 3, 0.4, 0.5), other_classes=0.25, anywhere=1)
TEMPLATE_MINING = Recipe(0.4, close=1, close_overlap=0.42, in_partial=1 / 3)
STAGE_RECIPE = Recipe(
    0.5, Copies(0.4, 0.04, 0.06), Copies(0.2, 0.25, 0.4), 0.4, other_classes=0.1, anywhere=0.05
)
FALSE_ALARMS_ONLY = Recipe(around_objects=0)
NETWORK_RECIPE = Recipe(
    around_objects=0.6,
    exact=Copies(0.35, 0.04, 0.07),
    loose=Copies(0.35, 0.2, 0.35),
    close=0.3,
    close_overlap=0.25,
    hard=0.85,
    other_classes=0.2,
    anywhere=None,
    in_partial=0.5,
    refinable_overlap=0.25,  # a network can tell from a small part of an object where the rest is
)


class Bootstrap(NamedTuple):
    """Up to `rounds` more rounds on a stage's false alarms among all windows, `stride` pixels apart."""

    rounds: int
    views: int
    stride: int


@dataclass(frozen=True)
class StagePlan:
    """One later stage.

    Attributes:
        features, classifier, kernel: SPECs. `select`: how many of the features to keep.
        cells: the area of the object, in cells of 4×4 pixels.
        margin: the context on each side, in such cells.
        size: instead of those two, the width and height of the window.
        fill: the share of those sides that the object takes, where the data shows what is around it.
            Above 1, the window shows only the middle of the object.
        padded: the window also holds the border that gradient cells need.
        samples: the crops gathered in each round, as `recipe` says.
        rounds: how often it gathers and fits. From the second on, it mines against itself.
        fitted: the most samples that the classifier is fitted to. None: what suits its solver.
        rank: cut a classifier of degree 2 down to so many axes, which makes it small and quick.
        reach: search so many pixels around each candidate, in place of a box regression. Later passes take 1.
        carry: the share of a candidate's score that stays from before this stage.
        passes: how often it is applied, each time to the boxes that it refined before.
        refine_again: the later passes also move the boxes.
        survivors: the wrong candidates per image that may go on to a further pass or stage.
    """

    features: Features = "patches:atoms=96:keep=true:pad=false"
    classifier: str = "nystroem"
    kernel: str = "gaussian"
    select: int | None = None
    cells: float = 64
    margin: float = 1.0
    size: tuple[int, int] | None = None
    fill: float | tuple[float, float] = 1.0
    padded: bool = True
    recipe: Recipe = STAGE_RECIPE
    samples: int = 12_000
    rounds: int = 2
    bootstrap: Bootstrap | None = None
    fitted: int | None = None
    rank: int | None = None
    reach: int = 0
    carry: float = 0.3
    passes: int = 2
    refine_again: bool = True
    survivors: float = 15


@dataclass(frozen=True)
class Plan:
    """Everything about training that the data does not decide.

    Attributes:
        feature_map: what the templates scan.
        template_cells, template_margin: as for a stage, but smaller for small objects.
        template_select: how many of the map's features a template's score may use. None: all.
        poses: templates for each window shape. None: as many as the data can feed.
        objects: scenes are viewed repeatedly, until a round has seen about so many objects.
        template_views, stage_views: the most views in a round.
        template_samples: the crops gathered for the templates in each round.
        candidates: the wrong candidates per image that the templates may propose.
        min_size: the default least height to look for, with no greatest. None: both from the data.
        held_out: the share of the images kept for calibration and for the figures.
        refit: whether the last stage finally learns from those too.
    """

    augmentation: Augmentation = field(default_factory=Augmentation)
    feature_map: FeatureMap = field(default_factory=GradientCells)
    template_select: int | None = None
    template_cells: float = 48
    template_margin: float = 1.0
    poses: int | None = None
    levels_per_octave: int = 4
    objects: int = 700
    template_views: int = 400
    stage_views: int = 1_000
    template_samples: int = 6_000
    template_rounds: int = 2
    candidates: float = 120
    stages: tuple[StagePlan, ...] = (StagePlan(),)
    min_size: float | None = None
    held_out: float = 0.2
    refit: bool = True
    cache_bytes: int = 300 * 2**20
