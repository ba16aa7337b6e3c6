"""`detector convert`: any label format to COCO."""

from pathlib import Path
from typing import Annotated

import typer

from detector.base.errors import DetectorError
from detector.cli.label_options import DatasetArgument, LabelFrameOption, print_problems
from detector.cli.messages import say
from detector.cli.tables import counted


def convert(
    dataset: DatasetArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.json", help="The COCO file to write.")],
    label_frame: LabelFrameOption = None,
) -> None:
    """Write labels of any format as COCO."""
    from detector.io.labels.coco_writing import write_coco
    from detector.io.labels.reading import read_dataset

    if out.suffix.lower() != ".json":
        raise DetectorError(f"COCO is JSON, so --out must end in .json, unlike {out}.")
    data = read_dataset(dataset, purpose="all", label_frame=label_frame, keep_duplicates=True)
    if out.resolve() in (Path(file).resolve() for files in data.origins.values() for file in files):
        raise DetectorError(f"{out} holds the labels that are being read. Give --out another name.")
    print_problems(data.problems)
    write_coco(data, out)
    crops = sum(map(len, data.crops.values()))
    images = counted(len(data.images) + crops + len(data.negative_crops), "image")
    boxes = counted(sum(len(image.labels) for image in data.images) + crops, "box")
    say(f"Wrote {out}: {images} and {boxes}, from {' and '.join(data.origins)}.")
