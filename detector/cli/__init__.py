"""The command line. Each command is the function NAME in the module NAME, with its heavy imports inside."""

import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import NoReturn

import typer

from detector.base.errors import DetectorError, DetectorWarning
from detector.cli.messages import noting, say

COMMANDS = {
    "detect": ("photos/ --blur public/", "street.mp4 --model person --line 0.5,0,0.5,1"),
    "train": ("labels/ --out cones.safetensors", "photos/ --find cone --out cones.safetensors"),
    "compare": ("labels/ --report report/", "labels/ --features pixels,hog --report report/"),
    "evaluate": ("labels/ --model cones.safetensors --report report/", "labels/ --model face --recall 0.99"),
    "convert": ("yolo-labels/ --out coco.json", "cvat.xml --out coco.json --label-frame stored"),
    "export": ("face --out face.onnx", "cones.safetensors --out cones.onnx"),
    "info": ("everyday", "labels/"),
    "app": ("photos/", "photos/ --model cones.safetensors --no-browser"),
    "serve": ("--model face --model everyday", "--model cones.safetensors --port 8000"),
}
"""In the order of the help page, each with the examples that end its own."""

NOTHING_DONE = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command, and exit with its status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # Pillow warns of odd metadata, which has no bearing on the pixels.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # names that the terminal cannot encode are spelled out
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Only the command asked for is imported, so that none slows another's start.
        app = _build_app(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
        with noting(DetectorWarning):
            typer.main.get_command(app).main(arguments, prog_name="detector")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except DetectorError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        _fail("There is not enough memory for this.")
    sys.exit(0)


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(NOTHING_DONE)


def _build_app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        examples = "\n\n".join(["Examples:", *(f"detector {name} {words}" for words in COMMANDS[name])])
        app.command(name, epilog=examples)(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    return app


def _root(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    """The object detector for people without a GPU: faces, people, and your own classes."""
    if version:
        from importlib import metadata

        typer.echo(f"detector {metadata.version('kernel-detector')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
