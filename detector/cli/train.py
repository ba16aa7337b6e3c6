"""`detector train`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from detector.base.errors import DetectorError
from detector.cli.label_options import DatasetArgument, LabelFrameOption, print_problems
from detector.cli.messages import printable, say
from detector.cli.progress import terminal_progress

_LONG_RUN = 20  # seconds


def _data(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Data")


def _stage(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The kernel stage (see detector compare)")


def train(
    dataset: DatasetArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The model file to write, such as mine.safetensors.")
    ],
    label: Annotated[
        list[str] | None, _data("--label", "NAME", "A class to learn. May be repeated. By default, all.")
    ] = None,
    backgrounds: Annotated[
        Path | None, _data("--backgrounds", "DIR", "Images with no object in them.")
    ] = None,
    crops: Annotated[Path | None, _data("--crops", "DIR|FILE.npz", "More positives, as crops.")] = None,
    partial_labels: Annotated[
        bool,
        _data("--partial-labels", None, "Many objects have no box, so the rest of an image is no negative."),
    ] = False,
    no_mirror: Annotated[
        bool, _data("--no-mirror", None, "An object's mirror image is not of its class.")
    ] = False,
    rotate: Annotated[
        float | None,
        _data(
            "--rotate", "DEGREES", "Also learn objects turned this far either way; 180 if seen from above."
        ),
    ] = None,
    label_frame: LabelFrameOption = None,
    feature_map: Annotated[
        str | None,
        typer.Option(
            "--map", metavar="SPEC", help="The feature map: learned, learned+cells, cells, grey or haar."
        ),
    ] = None,
    window: Annotated[str | None, _stage("WxH", "The size, in pixels, at which it sees an object.")] = None,
    features: Annotated[
        str | None, _stage("SPEC", "network, for a hub model; or a representation such as equalize+haar.")
    ] = None,
    classifier: Annotated[str | None, _stage("SPEC", "nystroem, svm, vcc or acc, with any settings.")] = None,
    kernel: Annotated[str | None, _stage("SPEC", "Such as gaussian or polynomial:degree=2.")] = None,
    select: Annotated[int | None, _stage("N", "Keep only the N most useful features.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Threads. By default, one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None,
        _stage("ADDRESS", "Train a vcc's or an acc's members on the Dask cluster at this address."),
    ] = None,
) -> None:
    """Learn new classes from labelled images."""
    from detector.batch.cluster import cluster_backend
    from detector.learning import trainer

    _check_output(out)
    sys.path.append(str(Path.cwd()))  # for --features module:Class
    size = parse_window(window)
    data = trainer.read_training_set(dataset, label or (), label_frame)
    print_problems(data.problems)
    with terminal_progress() as progress, cluster_backend(scheduler, progress):
        model = trainer.train(
            data,
            labels=label,
            backgrounds=backgrounds,
            crops=crops,
            partial_labels=partial_labels,
            mirror=not no_mirror,
            rotate=rotate,
            window=size,
            map=feature_map,
            features=features,
            classifier=classifier,
            kernel=kernel,
            select=select,
            seed=seed,
            jobs=jobs,
            progress=progress,
            announce=_announce,
        )
    model.save(out)
    print_problems([problem for problem in model.training["problems"] if problem not in data.problems])
    for name, figures in model.training["held_out"].items():
        typer.echo(
            f"{printable(name)}: AP {figures['ap']:.3f} on {figures['objects']} objects "
            f"in {figures['images']} held-out images; "
            f"at the default threshold of {model.thresholds[name]:.2f}, "
            f"precision {figures['precision']:.2f} and recall {figures['recall']:.2f}."
        )
    for sentence in model.training["advice"]:
        typer.echo(printable(sentence))
    typer.echo(printable(f"Saved {out}. Use it with: detector detect PHOTOS --model {shlex.quote(str(out))}"))


def _announce(seconds: float) -> None:
    if seconds >= _LONG_RUN:
        length = f"{seconds / 60:.0f} minutes" if seconds >= 100 else f"{round(seconds, -1):.0f} seconds"
        say(f"Training will take about {length}.")


def parse_window(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    width, _, height = text.lower().replace("×", "x").partition("x")
    if not (width.isdecimal() and height.isdecimal()):
        raise DetectorError(f"Write the window as WIDTHxHEIGHT, such as 64x128, not {text!r}.")
    return int(width), int(height)


def _check_output(out: Path) -> None:
    """Refuse now what would fail, or destroy an input, after a minute of training."""
    if out.is_dir():
        raise DetectorError(
            f"{out} is a folder; give --out a file name, such as {out / 'model.safetensors'}."
        )
    if out.exists() and out.suffix.lower() != ".safetensors":
        from detector.io.model_file import read_record

        try:
            read_record(out)
        except DetectorError:
            raise DetectorError(f"{out} exists and is not a model, so it will not be overwritten.") from None
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise DetectorError(f"Cannot write {out}: {folder} is not a folder that can be written to.")
