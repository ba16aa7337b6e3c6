"""`detector app`: the workbench in the browser."""

import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from detector.base.errors import DetectorError
from detector.cli.label_options import LabelFrameOption
from detector.cli.messages import say


def app(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="A folder of images, with or without labels.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Offer this model too. May be repeated.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="By default 8470, or if that is taken, a free one."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
    label_frame: LabelFrameOption = None,
) -> None:
    """Detect, label, train and correct in the browser."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise DetectorError("The workbench needs the app extra: pip install 'kernel-detector[app]'")
    import webbrowser

    from detector.web.server import address_of, listen, make_server
    from detector.web.workbench import Workbench

    with listen(port) as listener:
        server = make_server(Workbench(folder, model or (), label_frame))
        address = address_of(listener)
        say(f"The workbench for {folder} is at {address} - Ctrl-C stops it.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.run([listener])
