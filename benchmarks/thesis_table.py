"""Four representations with three classifiers, on whole images: python -m benchmarks.thesis_table DATA

Each learns from the same crops, of 1,119 faces and 274 face-free photos, and judges the candidates of
thesis-face's templates by its own score alone.
"""

import argparse
import dataclasses
import itertools
import time
from pathlib import Path

from benchmarks.thesis_detector import FALSE_POSITIVES, FIGURES, read_test_set, scan
from detector.base.cores import use_cores
from detector.evaluation.curves import Curve
from detector.io.dataset import Dataset
from detector.learning.learner import Draft, Learner
from detector.learning.trainer import prepare
from detector.model import Detector, load
from training import pages
from training.thesis_detectors import face, recipe

REPRESENTATIONS = {  # with the thesis's kernel for each
    "pixels": ("equalize+pixels", "polynomial:degree=2"),
    "PCA": ("equalize+pca:components=40", "polynomial:degree=2"),
    "Haar": ("equalize+haar", "polynomial:degree=2"),
    "Fisher": ("equalize+fisher", "linear"),
}
CLASSIFIERS = {
    "SVM": "svm",
    "VCC": "vcc:machine=svm:members=30:subsample=0.1",
    "ACC": "acc:machine=svm:members=30:subsample=0.1",
}
SAMPLING = dataclasses.replace(face.STAGE.sampling, samples=(22_000, 22_000))
STAGE = dataclasses.replace(
    face.STAGE, candidates=None, sampling=SAMPLING, bootstrap=None, fitted=6_000, rank=None, carries=(0.0,)
)
RECIPE = dataclasses.replace(face.RECIPE, stages=(STAGE,), folds=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--write", action="store_true", help="rewrite the table in the docs")
    options, rows = parser.parse_args(), []
    data = options.data
    dataset = Dataset(face.read_faces(data)[::6] + recipe.backgrounds(data / "non-face-scenes"))
    learner = Learner(prepare(dataset, ["face"]).scenes, ["face"], RECIPE)
    (shipped,) = load("thesis-face")._components
    templates = Draft(dataclasses.replace(shipped, stages=()))
    images = read_test_set(data, "cmu-mit-faces")
    for name, kind in itertools.product(REPRESENTATIONS, CLASSIFIERS):
        features, kernel = REPRESENTATIONS[name]
        crops = dataclasses.replace(face.CROPS, features=features)
        stage = dataclasses.replace(STAGE, features=crops, classifier=CLASSIFIERS[kind], kernel=kernel)
        start = time.process_time()
        with use_cores(1):
            component = learner.stage(templates, stage).component
        seconds = time.process_time() - start
        matches, milliseconds = scan(Detector([component]), images)
        curve = Curve(matches)
        shares = [curve.average_precision(), *map(curve.recall_at, FALSE_POSITIVES)]
        rows.append([name, kind, *(f"{s:.3f}" for s in shares), f"{milliseconds:.0f}", f"{seconds:.0f}"])
        print(*rows[-1], flush=True)
    table = pages.table(("representation", "classifier", *FIGURES, "ms an image", "seconds to train"), rows)
    pages.publish("docs/thesis-detectors.md", "benchmarks.thesis_table", table, options.write)


if __name__ == "__main__":
    main()
