"""Sentences for the user, on standard error."""

import re
import sys

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with control codes and undecodable bytes spelled out, so that no name steers the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
