"""Which representation and classifier suit a data set."""

import itertools
import os
from collections.abc import Iterable, Sequence
from numbers import Integral

from detector.base.cores import use_cores
from detector.base.errors import DetectorError
from detector.base.progress import Progress, silent
from detector.base.records import require
from detector.comparison.cutting import Cutter
from detector.comparison.ranking import Comparison, rank
from detector.comparison.runs import Run, Setup, score_runs, train_runs
from detector.comparison.splitting import choose_window, make_sides
from detector.features.checking import try_representation
from detector.features.registry import Features, make_representation
from detector.io.dataset import UNNAMED, Dataset, LabelledImage
from detector.io.files import find_images
from detector.io.labels.reading import DatasetSource, read_dataset
from detector.learning.options import LARGEST_WINDOW, SMALLEST_WINDOW
from detector.machines.specs import make_classifier

USUAL_FEATURES = (
    "pixels",
    "equalize+pixels",
    "equalize+pca",
    "haar",
    "equalize+fisher",
    "lbp",
    "hog",
    "patches",
)
TRAINERS_OWN = Setup("patches:atoms=96:keep=true", "nystroem")
"""The stage that `train` learns on a cell map when it is given no SPEC."""

_FEW_IMAGES = 10


def compare(
    dataset: DatasetSource,
    *,
    test: DatasetSource | None = None,
    features: Features | Sequence[Features] | None = None,
    classifier: str | Sequence[str] | None = None,
    kernel: str | Sequence[str] | None = None,
    select: int | Sequence[int] | None = None,
    window: tuple[int, int] | None = None,
    label: str | None = None,
    backgrounds: str | os.PathLike[str] | None = None,
    partial_labels: bool = False,
    label_frame: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Train every combination of the SPECs on windows of one class, and rank them by their ROC curves.

    Everything that is learned sees the training side only.

    Args:
        dataset: crops, labelled scenes or both, in any form that `detector.train` takes.
        test: a second data set. Without it, 30% of the images are held out.
        features, classifier, kernel: SPECs, in a list or with commas between them. A
            representation may also be `module:Class`, or an object with `fit` and `transform`.
        select: numbers of features to keep. The run on all features is always there too.
        window: width and height in pixels. By default it comes from the crops or boxes.
        label: the class. By default the commonest.
        backgrounds: a folder of scenes without the object, for more negatives.
        partial_labels: not every object is labelled, so take no negatives from the labelled scenes.
    """
    representations = _representations(features)
    setups = _setups(list(representations), classifier, kernel)
    counts = list(
        dict.fromkeys(select if isinstance(select, Iterable) else [] if select is None else [select])
    )
    require(all(_is_whole(count, 1) for count in counts), f"select takes whole numbers from 1, not {select}.")
    require(_is_whole(seed, 0) and seed < 2**32, f"The seed is a whole number from 0 to 2³² − 1, not {seed}.")
    require(jobs is None or _is_whole(jobs, 1), f"jobs is a whole number from 1, not {jobs}.")
    _check_window(window)
    labelled = read_dataset(dataset, label_frame=label_frame, unnamed=label or UNNAMED)
    notices = list(labelled.problems)
    label = _choose_label(labelled, label, notices)
    tested = (
        None if test is None else read_dataset(test, purpose="test", label_frame=label_frame, unnamed=label)
    )
    if tested is not None:
        notices += tested.problems
        _require_label(tested, label, "test")

    width, height = window or choose_window(labelled, label)
    with use_cores(jobs):
        for spec in dict.fromkeys(setup.features for setup in setups):
            try_representation(representations.get(spec, spec), width, height)
        cutter = Cutter(label, width, height, partial_labels, progress, notices)
        training, testing = make_sides(cutter, labelled, tested, _backgrounds(backgrounds), seed)
        runs = train_runs(setups, training, counts, seed, progress, representations)
        score_runs(runs, testing.pixels, progress)
    if (images := len(set(testing.groups[testing.y > 0]))) < _FEW_IMAGES:
        notices.append(f"Only {images} of the test images hold an object, so even the intervals are rough.")
    results = rank(runs, testing, seed)
    notices += _unmade_selections(runs, counts)
    try:
        results[0].run.representation.require_savable()
    except DetectorError as error:
        notices.append(str(error))
    notices = list(dict.fromkeys(notices))
    return Comparison(results, label, training, testing, test is None, seed, notices, representations)


def _representations(choice: Features | Sequence[Features] | None) -> dict[str, Features]:
    """Each by the name that it has in the results. A SPEC is its own name, and an object has its steps'."""
    named: dict[str, Features] = {}
    items = list(choice) if isinstance(choice, list | tuple | set) else [choice]
    for item in sorted(items, key=lambda item: not isinstance(item, str)):  # SPECs keep their names
        if item is None or isinstance(item, str):
            named |= {spec: spec for spec in _specs(item)}
            continue
        name = "+".join(step.name for step in make_representation(item).steps)
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        named[next(each for each in names if each not in named)] = item
    for features in named.values():
        make_representation(features)
    return named


def _setups(features: list[str], *choices: str | Sequence[str] | None) -> list[Setup]:
    """Every combination. Unknown names are refused here, before any image is read."""
    classifiers, kernels = map(_specs, choices)
    lists = (features or USUAL_FEATURES, classifiers or [Setup.classifier], kernels or [Setup.kernel])
    setups = [Setup(spec, classifier, kernel) for spec, classifier, kernel in itertools.product(*lists)]
    for setup in setups:
        make_classifier(setup.classifier, setup.kernel)
    return setups if features or classifiers or kernels else [*setups, TRAINERS_OWN]


def _specs(choice: str | Sequence[str] | None) -> list[str]:
    texts = [choice] if isinstance(choice, str) else list(choice or [])
    require(all(isinstance(text, str) for text in texts), f"A SPEC is text such as 'haar', not {choice}.")
    return list(dict.fromkeys(spec.strip() for text in texts for spec in text.split(",") if spec.strip()))


def _is_whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _check_window(window: tuple[int, int] | None) -> None:
    """Only what `train` would take."""
    if window is not None:
        sides = [n for n in window if _is_whole(n, SMALLEST_WINDOW) and n <= LARGEST_WINDOW]
        require(
            len(sides) == len(window) == 2,
            f"A window's two sides are from {SMALLEST_WINDOW} to {LARGEST_WINDOW} pixels, "
            f"not {'x'.join(map(str, window))}.",
        )


def _choose_label(dataset: Dataset, label: str | None, notices: list[str]) -> str:
    counts = dataset.counts()
    if not counts:
        raise DetectorError("The data set has no positives. Add a folder of positive crops, or draw boxes.")
    if label is None:
        label = max(counts, key=counts.__getitem__)
        if len(counts) > 1:
            notices.append(
                f"Comparing on {label!r}, the commonest of {', '.join(counts)}; --label picks another."
            )
    _require_label(dataset, label, "data")
    return label


def _require_label(dataset: Dataset, label: str, kind: str) -> None:
    counts = dataset.counts()
    choices = f"its classes are {', '.join(counts)}" if counts else "it has no objects at all"
    require(label in counts, f"The {kind} set has no positives of the class {label!r}; {choices}.")


def _backgrounds(folder: str | os.PathLike[str] | None) -> list[LabelledImage]:
    if folder is None:
        return []
    paths = find_images(folder)
    require(paths, f"The backgrounds folder {folder} holds no images.")
    return [LabelledImage(path, path.name, background=True) for path in paths]


def _unmade_selections(runs: Sequence[Run], counts: Sequence[int]) -> list[str]:
    return [
        f"{run.setup.features} has {run.decision.dimension:,} features, so selecting {count:,} was left out."
        for run in runs
        for count in counts
        if not run.columns and count >= run.decision.dimension
    ]
