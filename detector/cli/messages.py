"""Sentences for the user, on standard error."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with control codes and undecodable bytes spelled out, so that no name steers the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def noting(category: type[Warning]) -> Iterator[None]:
    """Say the first warning of this kind as a note, and no other, since a folder may give thousands."""
    first = threading.Lock()
    with warnings.catch_warnings():
        show_other = warnings.showwarning

        def show(message: Warning | str, *place: Any, **more: Any) -> None:
            if not isinstance(message, category):
                show_other(message, *place, **more)
            elif first.acquire(blocking=False):
                say(f"Note: {message}")

        warnings.simplefilter("always", category)
        warnings.showwarning = show
        yield
