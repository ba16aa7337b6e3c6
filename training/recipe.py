"""What the recipes for the shipped models share."""

import argparse
import zlib
from collections.abc import Callable
from pathlib import Path

from detector.cli.progress import terminal_progress
from detector.evaluation.curves import Curve
from detector.evaluation.matching import match
from detector.io.dataset import Dataset, LabelledImage
from detector.io.files import find_images
from detector.learning.plan import Plan
from detector.learning.trainer import train_to_plan
from detector.model import Detector

Sets = dict[str, list[LabelledImage]]


def backgrounds(folder: Path, every: int = 1) -> list[LabelledImage]:
    return [LabelledImage(path, path.name, background=True) for path in find_images(folder)[::every]]


def is_validation(image: LabelledImage) -> bool:
    """One image in eight, by name. Photos of one house share a number, and so a side."""
    name = Path(image.name).name
    number, _, rest = name.partition("_")
    is_house = rest.partition(".")[0] in ("bathroom", "bedroom", "frontal", "kitchen")
    return zlib.crc32((number if is_house else name).encode()) % 8 == 0


def training_part(sets: Sets) -> Dataset:
    return Dataset([image for images in sets.values() for image in images if not is_validation(image)])


def validate(model: Detector, sets: Sets, min_size: float) -> None:
    """Print the figures on each set's validation part, which the trainer never sees."""
    (label,) = model.labels
    for name, images in sets.items():
        matches = []
        for image in filter(is_validation, images):
            found = model.detect(image.read(), threshold=0, min_size=min_size)
            matches.append(match(found.xyxy, found.scores, image.objects(label), image.ignored_boxes(label)))
        curve = Curve(matches)
        right, wrong = curve.counts_at(model.thresholds[label])
        line = f"{name}: {curve.images} images, {wrong} false alarms at the default threshold"
        if curve.objects:
            line += f", {right} of {curve.objects} found; AP {curve.average_precision():.3f}"
            line += f", log-average miss rate {curve.log_average_miss_rate():.1%}"
        print(line)


def run(label: str, read_sets: Callable[[Path, Path], Sets], plan: Plan) -> None:
    parser = argparse.ArgumentParser(description=f"Train the shipped {label} model.")
    parser.add_argument("data", type=Path, help="the folder of public sets; see data/SOURCES.md")
    parser.add_argument("extra", type=Path, help="the folder that training.prepare_sets wrote")
    parser.add_argument("--out", type=Path, default=Path(f"models/{label}.safetensors"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    sets = read_sets(arguments.data, arguments.extra)
    with terminal_progress() as progress:
        model = train_to_plan(training_part(sets), [label], plan, jobs=arguments.jobs, progress=progress)
    model.save(arguments.out)
    validate(model, sets, plan.min_size or 1)
