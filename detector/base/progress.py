"""How long jobs report to whoever started them."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the phase's name, the steps done and the steps in all. It may raise, to cancel the job."""


def silent(phase: str, done: int, total: int) -> None:
    """The Progress that shows nothing."""
