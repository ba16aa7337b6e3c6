"""Compiling per-pixel loops and solvers with numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, release the GIL, and allow sums to be reordered."""
    options = {"nsz", "arcp", "contract", "reassoc"}
    return numba.njit(function, cache=True, nogil=True, fastmath=options, error_model="numpy")
