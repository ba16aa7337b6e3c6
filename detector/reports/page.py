"""Report pages: HTML that stands alone, in which users' text stays text.

A template in `templates/` extends `base.html` and fills its blocks `title` and `content`. Pictures go in
as `<img src="{{ uri }}">`, with the URI from `image_uri` or `figure_uri`.
"""

import base64
import io
import json
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from PIL import Image

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def make_report_folder(folder: str | os.PathLike[str]) -> Path:
    """Call this before a long run too, so that a bad folder is refused at once."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DetectorError(f"Cannot make the report folder {folder}: {error.strerror}.") from error
    return Path(folder)


def write_report(folder: str | os.PathLike[str], html: str, metrics: dict[str, Any]) -> Path:
    """Write `index.html` and `metrics.json`, and return the page's path."""
    page = make_report_folder(folder) / "index.html"
    write_atomically(page.with_name("metrics.json"), json.dumps(metrics, indent=1).encode() + b"\n")
    write_atomically(page, html.encode(errors="replace"))  # file names need not be valid Unicode
    return page


def image_uri(pixels: np.ndarray, lossless: bool = False) -> str:
    """A data URI for grey or RGB uint8 pixels."""
    kind = "png" if lossless else "jpeg"
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, kind, quality=85)
    return _data_uri(f"image/{kind}", encoded.getvalue())


def figure_uri(figure: "Figure") -> str:
    """A data URI for a matplotlib figure, as SVG. The same figure gives the same bytes."""
    import matplotlib

    encoded = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "detector"}):
        figure.savefig(encoded, format="svg", metadata={"Date": None, "Creator": None})
    return _data_uri("image/svg+xml", encoded.getvalue())


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detector.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["fixed"] = lambda value, digits=3: "–" if value is None else f"{value:.{digits}f}"
    return environment
