"""`detector serve`: detection over HTTP."""

import socket
from importlib.util import find_spec
from typing import Annotated

import typer

from detector.base.errors import DetectorError
from detector.cli.messages import say


def serve(
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="As for detect. By default, face. May be repeated."),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets in anyone who can reach it.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8471,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Images searched at once. By default, one a core.")
    ] = None,
    queue: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Requests that may wait. By default, 8 for each job."),
    ] = None,
    max_megabytes: Annotated[int, typer.Option(metavar="N", min=1, help="Refuse larger bodies.")] = 32,
    max_pixels: Annotated[int, typer.Option(metavar="N", min=1, help="Refuse larger images.")] = 64_000_000,
) -> None:
    """Answer HTTP requests: POST an image to /detect, and get its detections as JSON."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise DetectorError("The service needs the app extra: pip install 'kernel-detector[app]'")
    import uvicorn

    from detector.base.cores import use_cores
    from detector.batch.memory import affordable_jobs
    from detector.model import Detector, load
    from detector.web.service import Limits, make_service

    jobs = jobs or affordable_jobs()
    limits = Limits(jobs, 8 * jobs if queue is None else queue, max_megabytes << 20, max_pixels)
    service = make_service(Detector.combine([load(name) for name in model or ["face"]]), limits)
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise DetectorError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from error
    with listener, use_cores(1):
        address = f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"
        say(f"POST images to {address}/detect, which {address}/docs describes. Ctrl-C stops it.")
        config = uvicorn.Config(service, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])
