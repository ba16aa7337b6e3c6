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
    find: Annotated[
        list[str] | None,
        _data(
            "--find",
            "NAME[=DESCRIPTION]",
            "DATASET is a folder of photos, in which the large model labels this. May be repeated.",
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None,
        _data("--unlabelled", "DIR", "More photos, which the large model labels for the fast one."),
    ] = None,
    label_frame: LabelFrameOption = None,
    feature_map: Annotated[
        str | None,
        typer.Option(
            "--map",
            metavar="SPEC",
            help="The feature map: learned, a hub name or an ONNX file, joined by +; "
            "large, which is slow and knows more; or cells, grey or haar.",
        ),
    ] = None,
    window: Annotated[str | None, _stage("WxH", "The size, in pixels, at which it sees an object.")] = None,
    features: Annotated[
        str | None, _stage("SPEC", "network, for a hub model; or a representation such as equalize+haar.")
    ] = None,
    classifier: Annotated[
        str | None, _stage("SPEC", "shared (the default), nystroem, svm, vcc or acc, with any settings.")
    ] = None,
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
    """Learn new classes from labelled images, or from photos and names."""
    from detector.batch.cluster import cluster_backend
    from detector.learning import trainer

    check_output(out)
    sys.path.append(str(Path.cwd()))  # for --features module:Class
    size = parse_window(window)
    data = None if find else trainer.read_training_set(dataset, label or (), label_frame)
    print_problems(said := data.problems if data else [])
    with terminal_progress() as progress, cluster_backend(scheduler, progress):
        model = trainer.train(
            data or dataset,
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
            find=find or None,
            unlabelled=unlabelled,
            save_labels=out.with_name(f"{out.stem}-labels.json"),
            seed=seed,
            jobs=jobs,
            progress=progress,
            announce=_announce,
        )
    model.save(out)
    print_problems([problem for problem in model.training["problems"] if problem not in said])
    labelling = model.training.get("labelling")
    measure = "agreement with the model's labels is AP" if labelling else "AP"
    for name, figures in model.training["held_out"].items():
        typer.echo(
            f"{printable(name)}: {measure} {figures['ap']:.3f} on {figures['objects']} objects "
            f"in {figures['images']} held-out images; "
            f"at the default threshold of {model.thresholds[name]:.2f}, "
            f"precision {figures['precision']:.2f} and recall {figures['recall']:.2f}."
        )
    for sentence in model.training["advice"]:
        typer.echo(printable(sentence))
    if labelling:
        typer.echo(
            printable(
                f"The model-labelled boxes are in {labelling['saved']}, for you to correct and train on."
            )
        )
        if labelling["least_sure"]:
            typer.echo(printable("\n  ".join(["The model was least sure of:", *labelling["least_sure"]])))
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


def check_output(out: Path) -> None:
    """Refuse now what would fail, or destroy an input, after a minute of training."""
    from detector.io.model_file import is_model

    if out.is_dir():
        raise DetectorError(
            f"{out} is a folder; give --out a file name, such as {out / 'model.safetensors'}."
        )
    if out.exists() and not is_model(out):
        raise DetectorError(
            f"{out} exists and is not a model of this detector, so it will not be overwritten."
        )
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise DetectorError(f"Cannot write {out}: {folder} is not a folder that can be written to.")
