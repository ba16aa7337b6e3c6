"""`detector export`: a model as an ONNX file."""

from pathlib import Path
from typing import Annotated

import typer

from detector.base.errors import DetectorError
from detector.cli.messages import say


def export(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A shipped model's name, or a model file.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The ONNX file to write.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that is not an export.")
    ] = False,
) -> None:
    """Write a model as one ONNX graph, from an image to boxes, scores and classes."""
    from detector.export.model import export_onnx
    from detector.features.network.writing import PRODUCER
    from detector.io.atomic import write_atomically
    from detector.model import load

    if out.suffix.lower() != ".onnx":
        raise DetectorError(f"--out must end in .onnx, unlike {out}.")
    if out.is_file() and not overwrite:
        with out.open("rb") as file:  # an ONNX file begins with its producer's name
            if PRODUCER.encode() not in file.read(64):
                raise DetectorError(f"{out} exists and is not an earlier export; --overwrite replaces it.")
    write_atomically(out, export_onnx(load(model), model))
    say(f"Wrote {out}. It takes image, height × width × 3 RGB bytes, and gives boxes, scores and classes.")
