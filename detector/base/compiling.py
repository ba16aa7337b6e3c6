"""Compiling per-pixel loops and solvers with numba."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^(?:from|import) detector\.([\w.]+)(?: import (\([^)]*|.*))?", re.MULTILINE)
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
    # numba names its cache after the function, and itself watches only the function's own file.
    function.__qualname__ += f"_{_imports_digest(Path(function.__code__.co_filename))}"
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


@cache
def _imports_digest(source: Path) -> str:
    """A hash of all our modules that this one imports, as their code and constants are compiled into it."""
    texts: dict[Path, str] = {}
    pending = [source]
    while pending:
        path = pending.pop()
        if path in texts or not path.is_file():
            continue
        texts[path] = path.read_text("utf-8")
        for module, names in _IMPORT.findall(texts[path]):
            base = _PACKAGE.joinpath(*module.split("."))
            pending += [base.with_suffix(".py"), *(base / f"{name}.py" for name in re.findall(r"\w+", names))]
    return hashlib.sha256("".join(texts[path] for path in texts if path != source).encode()).hexdigest()[:8]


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
