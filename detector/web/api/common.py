"""What all requests share."""

import json
from typing import Annotated

from fastapi import Depends, Request, Response

from detector.base.errors import DetectorError
from detector.web.workbench import Workbench


async def _workbench(request: Request) -> Workbench:
    """A page may outlive its server, and the next one on that port may have another folder."""
    bench: Workbench = request.app.state.workbench
    named = request.query_params.get("folder") or request.headers.get("x-folder")
    if named != bench.places.id and (named or request.method != "GET"):
        raise DetectorError(
            f"The server at this address now has another folder, {bench.places.folder}. "
            "Start it on this page's folder again, or reload the page to go to the other."
        )
    return bench


Bench = Annotated[Workbench, Depends(_workbench)]


def as_json(content: object, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")
