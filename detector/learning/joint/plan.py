"""Everything about joint training that the data does not decide."""

from dataclasses import dataclass, field

from detector.scanning.joint.pooling import Pooling


@dataclass(frozen=True)
class JointPlan:
    """The defaults were chosen on training images that the sets' twenty-image parts leave out.

    Attributes:
        maps: the SPECs of the feature maps to join.
        choose: validation may join gradient cells to them, and advise full turns.
        mirror, rotate: how the views of an image may differ, the latter in degrees either way.
        classifier, kernel: SPECs of an estimator to fit for each class on its own. None: one shared machine.
        views: images are viewed repeatedly, each at least twice, until there are about so many views.
        octaves: the range by which a view is shrunk or enlarged.
        pixels: the largest area to which a typical image is zoomed.
        object_sides: the least and greatest mean side that small objects are zoomed to, as that area allows.
        smaller: altered views also teach objects down to this share of a zoom's least size. The finest zoom
            must find such objects, and few of them are labelled.
        zoom_ratio: between one zoom and the next.
        channels: how many principal components of the maps are kept.
        whitening: from 0, which leaves their variances alone, to 1, which makes them equal.
        window_ridge, window_steps, refiner_ridge: see `ManyOutputRidge`.
        linear_share: see `JointComponent`.
        windows: the positive windows, and each of the two kinds of negative ones, for the linear stage.
        candidates: the wrong candidates per image that the linear stage may propose.
        samples: the least and the most candidates that the kernel machine learns from.
        centres, width, ridge: see `SharedKernelMachine`.
        folds: for the cross-validation that gives the calibration and the figures.
    """

    maps: tuple[str, ...] = ("learned",)
    choose: bool = True
    mirror: bool = True
    rotate: float = 8.0
    classifier: str | None = None
    kernel: str = "gaussian"
    views: int = 80
    octaves: tuple[float, float] = (-0.7, 0.3)
    pixels: int = 310_000
    object_sides: tuple[float, float] = (36, 112)
    smaller: float = 0.7
    zoom_ratio: float = 2.0
    channels: int = 64
    whitening: float = 0.5
    windows: int = 5_000
    window_ridge: float = 1.5e-3
    window_steps: int = 6
    candidates: float = 90
    samples: tuple[int, int] = (9_000, 40_000)
    pooling: Pooling = field(default_factory=Pooling)
    centres: int = 800
    width: float = 1.0
    ridge: float = 3e-5
    refiner_ridge: float = 5e-3
    linear_share: float = 0.3
    folds: int = 4
    seed: int = 0
