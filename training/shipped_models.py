"""The recipe for the face and person models, on the frozen learned map.

python -m training.shipped_models WORK DATA --out models

WORK holds what the recipes in training/learned_map left there. The linear stage is the network's own output
layer. Each kind of kernel machine is fitted on its candidates, and the one that is best on the held-out
photos is shipped.
"""

import argparse
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from detector.base.cores import in_parallel, use_cores
from detector.evaluation.curves import Curve
from detector.features.layers import Layer
from detector.features.learned import NetworkMap
from detector.io import model_file
from detector.io.labels.reading import read_dataset
from detector.learning.calibration import figures_at, fit_logistic
from detector.learning.joint.candidates import Candidates, fit_classifier, fit_refiner, gather
from detector.learning.joint.figures import matches_by_class
from detector.learning.joint.plan import JointPlan
from detector.learning.joint.views import Viewer
from detector.learning.scenes import Scene
from detector.machines.decisions import LinearDecision
from detector.machines.many_decisions import SeparateDecisions
from detector.model import Detector
from detector.scanning import boxes as geometry
from detector.scanning.joint.component import JointClass, JointComponent
from detector.scanning.joint.pooling import Pooling
from detector.scanning.joint.proposer import Proposer
from detector.scanning.joint.scales import Scales, Sizes
from detector.scanning.joint.scan import Scored
from detector.scanning.stage import UNLIMITED
from training.learned_map.network import LOGIT_AT_ZERO, LOGITS_PER_MARGIN
from training.learned_map.photos import BOX, CLASS, FACE, IGNORED, PERSON, Photo
from training.learned_map.store import Store, with_unlabelled_bodies

LAYERS = tuple(Layer(stride, (index,)) for index, stride in enumerate((8, 16, 32)))

PLAN = JointPlan(
    pooling=Pooling(grid=3, span=1.2, centre_weight=2.0),
    centres=300,
    samples=(20_000, 20_000),
    smaller=1.0,
)
CLASSIFIERS = {
    "least squares with a hinge": None,
    "SVM": "svm:centres=400",
    "VCC": "vcc:members=10:subsample=0.1",
    "ACC": "acc:members=10:subsample=0.1",
}
LINEAR_SHARES = (0.0, 0.6, 0.75, 0.85)
REFINING = 0.5
"""The network's own boxes are good, and on the held-out photos half of the refiner's step is best."""

DEFAULT_PRECISION = 0.85
"""The default threshold is the lowest at which this share of the held-out detections is right."""

MOST_VECTORS = 1_000
"""A machine with more support vectors than this would cost more time than the map."""


class Recipe(NamedTuple):
    """`min_size` is the model's default, and `stored_min_size` is the same for the stored photos."""

    kind: int
    output: int
    sources: tuple[str, ...]
    min_size: float
    stored_min_size: float
    scales: Scales
    overlap: float
    nesting: float


RECIPES = {
    "person": Recipe(PERSON, 0, ("voc", "coco"), 40, 36, Scales(30, 400, 3, 40, 170, 320), 0.5, 1.0),
    "face": Recipe(FACE, 1, ("wider", "voc"), 20, 13, Scales(15, 230, 3, 36, 200, 160), 0.35, 0.8),
}


def linear_stage(outputs: dict[str, np.ndarray], recipe: Recipe, sides: np.ndarray) -> Proposer:
    """`sides` moves each side of the network's box outwards, by a share of its width or height."""
    own = outputs["dense"][:, 5 * recipe.output :][:, :5]
    scorer = own[:, :1].copy()
    scorer[-1] -= LOGIT_AT_ZERO
    distances = own[:, 1:]
    distances = distances + np.tile(distances[:, :2] + distances[:, 2:], 2) * sides
    shapes = np.hstack([distances, outputs["landmarks"]]) if recipe.kind == FACE else distances
    return Proposer(0, scorer / np.float32(LOGITS_PER_MARGIN), shapes.astype(np.float32), -0.95)


def scene_of(store: Store, photo: Photo, kind: int, sides: np.ndarray) -> Scene:
    rows = with_unlabelled_bodies(photo).objects
    rows = rows[rows[:, CLASS] == kind]
    boxes = rows[:, BOX] + np.tile(geometry.sizes(rows[:, BOX]), 2) * sides * (-1, -1, 1, 1)
    ignored = (rows[:, IGNORED] == 1) | (geometry.sizes(boxes).max(1) < (10 if kind == FACE else 20))
    boxes, size = boxes.astype(float), photo.shape[::-1]
    classes = np.zeros((~ignored).sum(), int)
    return Scene(store.image(photo), *size, boxes[~ignored], boxes[ignored], classes=classes)


def linear_only(label: str, feature_map: NetworkMap, proposer: Proposer) -> JointComponent:
    recipe, dimension = RECIPES[label], (1 + PLAN.pooling.grid**2) * (len(proposer.scorers) - 1)
    nothing = SeparateDecisions([LinearDecision(np.zeros(dimension, np.float32), 0)])
    parts = (proposer, PLAN.pooling, nothing, np.zeros((dimension + 1, 4), np.float32), 1.0)
    sizes = Sizes(recipe.min_size, UNLIMITED)
    return JointComponent(
        (JointClass(label, 0),),
        (feature_map,),
        LAYERS,
        sizes,
        recipe.scales,
        *parts,
        recipe.overlap,
        recipe.nesting,
    )


def crown_to_chin(model: Detector, data: Path) -> np.ndarray:
    """How far FDDB's boxes reach beyond those that WIDER taught the network, side by side."""
    shares = []
    for image in read_dataset(data / "face-scenes/train/annotations.json").images[::4]:
        found = model.detect(image.read(), 0.5, 40).xyxy
        ours, theirs = np.nonzero(geometry.iou(found, image.xyxy) > 0.5)
        shares.append(
            (image.xyxy[theirs] - found[ours]) * (-1, -1, 1, 1) / np.tile(geometry.sizes(found[ours]), 2)
        )
    median = np.median(np.vstack(shares), 0)
    median[::2] = median[::2].mean()
    return median


def candidates_in(
    component: JointComponent, scenes: Sequence[Scene], most: int | None
) -> list[tuple[Scene, Candidates]]:
    """In altered views, so many at most; or with no limit, all those of the plain views."""
    recipe = RECIPES[component.classes[0].label]
    viewer = Viewer(component.maps, Sizes(recipe.stored_min_size, UNLIMITED), recipe.scales, PLAN)

    def visit(index: int) -> tuple[Scene, Candidates]:
        view = viewer.view(scenes[index], 1 + index % 2 if most else 0, 0)
        layers = [[(layer(frame.grids), layer.stride) for layer in LAYERS] for frame in view.frames]
        return view.scene, gather(view, layers, component.proposer, component.pooling, 1, most)

    return in_parallel(visit, range(len(scenes)))


def scored(component: JointComponent, held_out: list[tuple[Scene, Candidates]]) -> list[tuple[Scene, Scored]]:
    trials = []
    for scene, found in held_out:
        steps, share = found.features @ component.refiner[:-1] + component.refiner[-1], component.linear_share
        scores = share * found.scores + (1 - share) * component.decisions(found.features)
        trials.append((scene, Scored(geometry.move(found.shapes[:, :4], steps), scores)))
    return trials


def calibrated(component: JointComponent, trials: list[tuple[Scene, Scored]]) -> Detector:
    (matches,), (kind,) = matches_by_class(component, trials), component.classes
    curve, calibration = Curve(matches), fit_logistic(matches)
    precise = curve.right >= DEFAULT_PRECISION * (curve.right + curve.wrong)
    threshold = round(float(calibration(curve.thresholds[precise].min())), 2)
    classes = (dataclasses.replace(kind, calibration=calibration, threshold=threshold),)
    training = {"held_out": {kind.label: figures_at(curve, calibration, threshold)}, "advice": []}
    return Detector([dataclasses.replace(component, classes=classes)], training)


def train(
    label: str, store: Store, work: Path, data: Path, photos: int, classifiers: Sequence[str]
) -> Detector:
    recipe, sides = RECIPES[label], np.zeros(4)
    feature_map = NetworkMap.from_record(model_file.read_record(work / "map.safetensors")["map"])
    outputs = safetensors.numpy.load_file(work / "outputs.safetensors")
    if label == "face":
        sides = crown_to_chin(
            Detector([linear_only(label, feature_map, linear_stage(outputs, recipe, sides))]), data
        )
    linear = linear_only(label, feature_map, linear_stage(outputs, recipe, sides))
    usable = [store.photos[i] for i in np.random.default_rng(0).permutation(len(store.photos))]
    usable = [photo for photo in usable if photo.source in recipe.sources]
    learning = [
        scene_of(store, photo, recipe.kind, sides) for photo in [p for p in usable if not p.held_out][:photos]
    ]
    found = Candidates.join([part for _, part in candidates_in(linear, learning, 24)])
    held_out = candidates_in(
        linear, [scene_of(store, p, recipe.kind, sides) for p in usable if p.held_out], None
    )

    def precision(component: JointComponent) -> float:
        return Curve(matches_by_class(component, scored(component, held_out))[0]).average_precision()

    print(
        json.dumps({"model": label, "machine": "linear stage alone", "ap": round(precision(linear), 4)}),
        flush=True,
    )
    refiner, fitted = fit_refiner(found, PLAN)[0] * np.float32(REFINING), []
    for name in classifiers:
        decisions = fit_classifier(found, dataclasses.replace(PLAN, classifier=CLASSIFIERS[name]))[0]
        vectors = len(getattr(decisions, "members", [decisions])[0].vectors)
        options = [
            dataclasses.replace(linear, decisions=decisions, refiner=refiner, linear_share=s)
            for s in LINEAR_SHARES
        ]
        figures = [precision(option) for option in options]
        best = int(np.argmax(figures))
        line = {"model": label, "machine": name, "vectors": vectors, "ap": round(figures[best], 4)}
        print(json.dumps(line | {"by_linear_share": np.round(figures, 4).tolist()}), flush=True)
        if vectors <= MOST_VECTORS:
            fitted.append((figures[best], options[best]))
    component = max(fitted, key=lambda pair: pair[0])[1]
    return calibrated(component, scored(component, held_out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("models"))
    parser.add_argument("--photos", type=int, default=3_000, help="how many the kernel machines learn from")
    parser.add_argument("--classifiers", nargs="+", choices=CLASSIFIERS, default=list(CLASSIFIERS))
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=list(RECIPES))
    options = parser.parse_args()
    store = Store(options.work)
    with use_cores(None):
        for label in options.models:
            model = train(label, store, options.work, options.data, options.photos, options.classifiers)
            model.save(options.out / f"{label}.safetensors")
            print(
                json.dumps({"threshold": model.thresholds[label], **model.training["held_out"]}), flush=True
            )


if __name__ == "__main__":
    main()
