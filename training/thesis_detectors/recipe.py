"""What the two recipes share."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

from detector.cli.progress import terminal_progress
from detector.io.dataset import Dataset, LabelledImage
from detector.io.files import find_images
from detector.learning.recipe import Recipe
from detector.learning.trainer import train_to_recipe

ReadSet = Callable[[Path, Path], Dataset]


def backgrounds(folder: Path) -> list[LabelledImage]:
    return [LabelledImage(path, path.name, background=True) for path in find_images(folder)]


def photos_without_people(voc: Path) -> list[LabelledImage]:
    """Those of VOC 2007 trainval in which not even a difficult person is labelled."""
    rows = [line.split() for line in (voc / "ImageSets/Main/person_trainval.txt").read_text().splitlines()]
    paths = [voc / "JPEGImages" / f"{name}.jpg" for name, holds in rows if holds == "-1"]
    return [LabelledImage(path, path.name, background=True) for path in paths]


def run(label: str, read_set: ReadSet, recipe: Recipe) -> None:
    parser = argparse.ArgumentParser(description=f"Train the model thesis-{label}.")
    parser.add_argument("data", type=Path, help="the folder of public sets; see data/SOURCES.md")
    parser.add_argument("voc", type=Path, help="the folder VOC2007, for more photos with nobody in them")
    parser.add_argument("--out", type=Path, default=Path(f"models/thesis-{label}.safetensors"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("detector.learning").setLevel(logging.INFO)  # the false alarms of each round
    dataset = read_set(arguments.data, arguments.voc)
    with terminal_progress() as progress:
        model = train_to_recipe(dataset, [label], recipe, jobs=arguments.jobs, progress=progress)
    model.save(arguments.out)
    print(model.training["held_out"])
