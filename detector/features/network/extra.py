"""The libraries that only this representation needs."""

import importlib
from typing import Any

from detector.base.errors import DetectorError


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DetectorError(
            f"The network representation needs {name}, which cannot be imported; "
            "install it with: pip install 'kernel-detector[network]'"
        ) from error
