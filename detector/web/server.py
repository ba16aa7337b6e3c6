"""The web application, and the loopback socket on which it runs."""

import mimetypes
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from detector.base.errors import DetectorError
from detector.web.api import router
from detector.web.api.common import as_json
from detector.web.gallery import MissingError
from detector.web.guard import Guard
from detector.web.store import ConflictError
from detector.web.workbench import Workbench

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8470


def make_app(workbench: Workbench) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            workbench.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.workbench = workbench
    app.add_middleware(Guard)
    app.add_exception_handler(DetectorError, _explain)
    app.add_exception_handler(RequestValidationError, _explain)
    app.include_router(router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return as_json({"error": f"{first['loc'][-1]}: {first['msg']}."}, 422)
    if isinstance(error, ConflictError):
        current = request.app.state.workbench.describe(error.names)
        return as_json({"error": str(error), "current": current}, 409)
    return as_json({"error": str(error)}, 404 if isinstance(error, MissingError) else 400)


def listen(port: int | None) -> socket.socket:
    """With no port given, the usual one, or if that is taken, any that is free."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        cause = os.strerror(error.errno or 0).lower()
        raise DetectorError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from error


def address_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/"


def make_server(workbench: Workbench) -> uvicorn.Server:
    """Start it with `.run([listener])`."""
    config = uvicorn.Config(
        make_app(workbench), log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config)
