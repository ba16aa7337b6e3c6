"""How much work training does. The defaults suit a few dozen images and a minute; recipes raise them."""

from dataclasses import dataclass, field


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


@dataclass(frozen=True)
class StagePlan:
    """One later stage.

    Attributes:
        features: the representation's SPEC.
        cells: the area of the object, in cells.
        margin: the context on each side, in cells.
        padded: the window also holds the border that cell features need.
        size: instead of those three, the width and height of a window that the object fills.
        fill: the share of those sides that the object takes, where the data shows what is around it.
        classifier, kernel, select: if any is given, that kernel machine replaces the fast primal solver.
        samples: the crops gathered in each round.
        rounds: how often it gathers and fits. From the second on, it mines against itself.
        epochs: passes of gradient descent on a patch kernel's atoms, in each round.
        cost: the SVM's C, on features scaled to unit variance in all. None: chosen by validation.
        passes: how often it is applied, each time to the boxes that it refined before.
        refine_again: the later passes also move the boxes.
        survivors: the wrong candidates per image that may go on to a further pass or stage.
    """

    features: str = "patches:atoms=96:keep=true:pad=false+nystroem:centres=1000:keep=true"
    cells: float = 64
    margin: float = 1.0
    padded: bool = True
    size: tuple[int, int] | None = None
    fill: float = 1.0
    classifier: str | None = None
    kernel: str | None = None
    select: int | None = None
    samples: int = 12_000
    rounds: int = 2
    epochs: int = 0
    cost: float | None = None
    passes: int = 2
    refine_again: bool = True
    survivors: float = 15


@dataclass(frozen=True)
class Plan:
    """Everything about training that the data does not decide.

    Attributes:
        template_cells: the area of the object in a template, in cells, unless objects are smaller.
        poses: templates for each window shape. None: as many as the data can feed.
        objects: scenes are viewed repeatedly, until a round has seen about so many objects.
        template_views, stage_views: the most views in a round.
        template_samples: the crops gathered for the templates in each round.
        candidates: the wrong candidates per image that the templates may propose.
        min_size: the default least height to look for, with no greatest. None: both from the data.
        crowds: an ignore box may hold many objects. Otherwise it is one, whose parts serve as negatives.
        held_out: the share of the images kept for calibration and for the figures.
        refit: whether the last stage finally learns from those too.
    """

    augmentation: Augmentation = field(default_factory=Augmentation)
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
    crowds: bool = True
    held_out: float = 0.2
    refit: bool = True
    cache_bytes: int = 300 * 2**20
