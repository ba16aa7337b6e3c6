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
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Also replace a file that is not this data set's earlier conversion."
        ),
    ] = False,
) -> None:
    """Write labels of any format as COCO."""
    from detector.io.labels.coco_writing import write_coco
    from detector.io.labels.reading import read_dataset
    from detector.io.ownership import foreign, record_own, refuse_foreign

    if out.suffix.lower() != ".json":
        raise DetectorError(f"COCO is JSON, so --out must end in .json, unlike {out}.")
    data = read_dataset(dataset, purpose="all", label_frame=label_frame, keep_duplicates=True)
    if out.resolve() in (Path(file).resolve() for files in data.origins.values() for file in files):
        raise DetectorError(f"{out} holds the labels that are being read. Give --out another name.")
    writer = f"convert {dataset.resolve()}"
    if not overwrite:
        refuse_foreign([str(out)], writer=writer)
        extracted = out.with_name(f"{out.stem}-images")  # for images that are no files of their own
        if not out.exists() and any(extracted.glob("[0-9]" * 6 + ".png")):
            raise foreign(extracted)
    print_problems(data.problems)
    write_coco(data, out)
    record_own(out, writer)
    crops = sum(map(len, data.crops.values()))
    images = counted(len(data.images) + crops + len(data.negative_crops), "image")
    boxes = counted(sum(len(image.labels) for image in data.images) + crops, "box")
    say(f"Wrote {out}: {images} and {boxes}, from {' and '.join(data.origins)}.")
