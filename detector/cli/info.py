"""`detector info`: what a model or a data set holds."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from detector.base.errors import DetectorError
from detector.cli.label_options import JsonOption, LabelFrameOption
from detector.cli.messages import printable
from detector.cli.tables import counted, print_table


def info(
    source: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|DATASET", help="A shipped model, a model file, a folder or a label file."
        ),
    ],
    label_frame: LabelFrameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a model, or a data set's classes, sizes, shapes and problems."""
    from detector.model import SHIPPED, load

    if source in SHIPPED or _is_model_file(Path(source)):
        description, show = load(source).describe(), _print_model
    elif Path(source).exists():
        from detector.evaluation.summary import summarize
        from detector.io.labels.reading import read_dataset

        description = summarize(read_dataset(source, purpose="all", label_frame=label_frame))
        show = _print_dataset
    else:
        raise DetectorError(f"There is no model or data set {source}: give {', '.join(SHIPPED)} or a path.")
    if as_json:
        print(json.dumps(description))
    else:
        show(description)


def _is_model_file(path: Path) -> bool:
    """Whatever its name, a model starts with its header's length in 8 bytes, and then a brace."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".safetensors" or file.read(9)[4:] == b"\0\0\0\0{"


def _without_label(kind: dict[str, Any]) -> dict[str, Any]:
    return kind | {"label": None}


def _print_model(description: dict[str, Any]) -> None:
    for kind, alike in itertools.groupby(description["classes"], _without_label):
        largest = f"to {kind['max_size']} pixels" if kind["max_size"] else "pixels and up"
        if side := kind.get("sizes_relative_to"):
            largest += f" where an image's mean side is {side}, and in proportion elsewhere"
        print(printable(", ".join(each["label"] for each in alike)))
        print(f"  threshold  {kind['threshold']:.2f}")
        print(f"  heights    {kind['min_size']} {largest}")
        print(f"  templates  {', '.join(kind['templates'])}")
        for number, stage in enumerate(kind["stages"], 1):
            parts = f"{stage['features']} on {stage['window']}, {stage['classifier']} classifier"
            print(f"  stage {number:<4} {parts}")
        for network in kind["networks"]:
            print(printable(f"  network    {network['source']}, licence: {network['licence']}"))
    training = description["training"]
    if isinstance(held_out := training.get("held_out"), dict) and held_out:
        keys = {
            "images": "images",
            "objects": "objects",
            "AP": "ap",
            "precision": "precision",
            "recall": "recall",
        }
        rows = [
            [label, *(_figure(figures.get(key)) for key in keys.values())]
            for label, figures in held_out.items()
            if isinstance(figures, dict)  # nothing checks these notes when a model file is read
        ]
        print("\nOn images that were held out of its training:")
        print_table(["class", *keys], rows)
    _print_list("Advice from its training", training.get("advice"))


def _figure(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _print_dataset(description: dict[str, Any]) -> None:
    for name, files in description["formats"].items():
        print(
            printable(
                f"Format: {name}, in {', '.join(files) if len(files) < 4 else counted(len(files), 'file')}"
            )
        )
    if description["images"]:
        width, height = _spread(description["image_width"]), _spread(description["image_height"])
        remarks = {"without boxes": "images_without_boxes", "partly labelled": "images_partly_labelled"}
        counts = [f"{description[key]:,} {remark}" for remark, key in remarks.items() if description[key]]
        images = ", ".join([f"{description['images']:,}", *counts])
        print(f"Images: {images}; width {width}, height {height}")
    if description["crops"] or description["negative_crops"]:
        print(f"Crops:  {description['crops']:,} positive, {description['negative_crops']:,} negative")
    rows = [
        [
            label,
            *(f"{kind[key]:,}" for key in ("objects", "ignored", "images")),
            *(_spread(kind["width"]), _spread(kind["height"]), _spread(kind["aspect"], ".2f")),
        ]
        for label, kind in description["classes"].items()
    ]
    if rows:
        print()
        print_table(["class", "objects", "ignored", "images", "width", "height", "width / height"], rows)
        print("Sizes are in pixels: the median, with the range in brackets.")
    _print_list("Problems", description["problems"])
    if not description["problems"]:
        print("\nNo problems.")


def _spread(values: list[float] | None, style: str = ".0f") -> str:
    if values is None:
        return "-"
    least, median, greatest = (format(value, style) for value in values)
    return median if least == greatest else f"{median} ({least}-{greatest})"


def _print_list(title: str, lines: object) -> None:
    if isinstance(lines, list) and lines:
        print(f"\n{title}:", *(printable(f"- {line}") for line in lines), sep="\n")
