"""Compiling per-pixel loops and solvers with numba."""

import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},
    "error_model": "numpy",
}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, release the GIL, and allow sums to be reordered.

    numba caches beside the source or, for a read-only install, in the user's cache folder. Where
    neither can be written, as in some containers, a private temporary folder serves.
    """
    with suppress(RuntimeError):
        return numba.njit(function, cache=True, **_OPTIONS)
    with suppress(RuntimeError, OSError, AttributeError):
        vars(numba.config)["CACHE_DIR"] = str(_private_folder())
        return numba.njit(function, cache=True, **_OPTIONS)
    return numba.njit(function, **_OPTIONS)


def compiled_step(function: Callable[..., Any]) -> Any:
    """For a function that only compiled code calls: it becomes part of its caller."""
    inner: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, **inner, **_OPTIONS)


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir()) / f"kernel-detector-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:  # the cache is code, so it must be ours alone
        raise PermissionError(folder)
    return folder


class _Announcer(event.Listener):
    """Explains the one slow start."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.has_spoken and module.startswith("detector."):
            self.has_spoken = True
            logging.getLogger("detector").warning(
                "Compiling for this processor, which takes up to 30 seconds and is done only once."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
