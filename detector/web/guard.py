"""Keeping other web sites away from the server, which has no password."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_UPLOAD = 64 * 2**20

# Any port, since a tunnel may have another at its near end.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    """Middleware that refuses foreign and oversized requests before any route sees them."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = _refusal(scope) if scope["type"] == "http" else None
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return 403, "The workbench answers only at 127.0.0.1 and localhost."
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    follows_link = (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or not (is_own or follows_link):
        return 403, "The workbench answers only its own page."
    # The HTTP server holds a body to its stated length, so only a chunked one could be longer.
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        return 411, "A request must state its length."
    if int(length) > LARGEST_UPLOAD:
        return (
            413,
            f"An upload may have at most {LARGEST_UPLOAD >> 20} MB. Copy the file into the folder instead.",
        )
    return None
