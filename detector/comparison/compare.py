"""Which representation and classifier suit a data set."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from numbers import Integral

from detector.base.cores import use_cores
from detector.base.errors import DetectorError
from detector.base.progress import Progress, silent
from detector.base.records import require
from detector.comparison.cutting import Cutter
from detector.comparison.detectors import measure_detectors
from detector.comparison.pooled import PooledMap
from detector.comparison.ranking import Comparison, rank
from detector.comparison.runs import Run, score_runs, train_runs
from detector.comparison.setups import Choice, Rows, default_setup
from detector.comparison.splitting import choose_window, make_sides
from detector.features.checking import try_representation
from detector.features.registry import Chain, Features
from detector.io.dataset import UNNAMED, Dataset, LabelledImage
from detector.io.files import find_images
from detector.io.labels.reading import DatasetSource, read_dataset
from detector.learning.options import LARGEST_WINDOW, SMALLEST_WINDOW

_FEW_IMAGES = 10


def compare(
    dataset: DatasetSource,
    *,
    test: DatasetSource | None = None,
    features: Features | Sequence[Features] | None = None,
    map: Choice = None,
    classifier: Choice = None,
    kernel: Choice = None,
    select: int | Sequence[int] | None = None,
    detectors: int = 3,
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

    What `train` builds by default is always among them. All that is learned sees the training side only.

    Args:
        dataset: crops, labelled scenes or both, in any form that `detector.train` takes.
        test: a second data set. Without it, 30% of the images are held out.
        features, map, classifier, kernel: SPECs, in a list or with commas between them. A
            representation may also be `module:Class`, or an object with `fit` and `transform`.
        select: numbers of features to keep. The run on all features is always there too.
        detectors: on labelled scenes, so many leading runs and the default are also trained as whole
            detectors, whose average precision picks the winner.
        window: width and height in pixels. By default it comes from the crops or boxes.
        label: the class. By default the commonest.
        backgrounds: a folder of scenes without the object, for more negatives.
        partial_labels: not every object is labelled, so take no negatives from the labelled scenes.
    """
    rows = Rows.of(features, map, classifier, kernel)
    counts = list(
        dict.fromkeys(select if isinstance(select, Iterable) else [] if select is None else [select])
    )
    require(all(_is_whole(count, 1) for count in counts), f"select takes whole numbers from 1, not {select}.")
    require(_is_whole(seed, 0) and seed < 2**32, f"The seed is a whole number from 0 to 2³² − 1, not {seed}.")
    require(jobs is None or _is_whole(jobs, 1), f"jobs is a whole number from 1, not {jobs}.")
    require(_is_whole(detectors, 0), f"detectors is a whole number from 0, not {detectors}.")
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
    default = default_setup(labelled, label, (width, height))
    setups = rows.setups(default, window is not None)
    with use_cores(jobs):
        for spec in dict.fromkeys(setup.features for setup in setups if setup.features):
            try_representation(rows.features.get(spec, spec), width, height)
        cutter = Cutter(label, width, height, partial_labels, progress, notices)
        training, testing = make_sides(cutter, labelled, tested, _backgrounds(backgrounds), seed)

        def pooled(spec: str) -> PooledMap:
            def report(share: float) -> None:
                progress(f"Fitting the map {spec}", int(100 * share), 100)

            return PooledMap(spec, training.dataset, label, partial_labels, report)

        specs = {setup.source: setup.map for setup in setups if setup.map}
        maps = {name: pooled(spec) for name, spec in specs.items()}
        runs = train_runs(setups, training.windows, counts, seed, progress, rows.features, maps)
        score_runs(runs, testing.windows, progress)
    if (images := len(set(testing.windows.groups[testing.windows.y > 0]))) < _FEW_IMAGES:
        notices.append(f"Only {images} of the test images hold an object, so even the intervals are rough.")
    results = rank(runs, testing.windows, seed)
    notices += _unmade_selections(runs, counts)
    found = Comparison(
        results, label, training.windows, testing.windows, test is None, seed, notices, rows, default
    )
    whole = []
    if (
        detectors
        and not partial_labels
        and any(len(i.objects(label)) and not i.partial for i in testing.groups)
    ):
        leading = [default, *(result.run.setup for result in results[:detectors])]
        options = {setup: found.train_options(setup) for setup in leading}
        whole = measure_detectors(options, training, testing, jobs, progress, notices)
    if not whole and isinstance(best := results[0].run.representation, Chain):
        try:
            best.require_savable()
        except DetectorError as error:
            notices.append(str(error))
    return dataclasses.replace(found, notices=list(dict.fromkeys(notices)), detectors=whole)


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
        f"{run.setup.source} has {run.decision.dimension:,} features, so selecting {count:,} was left out."
        for run in runs
        for count in counts
        if not run.columns and count >= run.decision.dimension
    ]
