"""How long jobs report to whoever started them."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the phase's name, the steps done and the steps in all. It may raise, to cancel the job."""


def silent(phase: str, done: int, total: int) -> None:
    """The Progress that shows nothing."""


Report = Callable[[float], None]
"""Takes the share of the work that is done. It may raise, to cancel."""


def unreported(share: float) -> None:
    pass


def part_of(report: Report, start: float, end: float) -> Report:
    """For a step that takes the work from one share to the other."""
    return lambda share: report(start + (end - start) * share)


def counting(report: Report, start: float = 0, end: float = 1) -> Callable[[int, int], None]:
    """The same for a loop, which tells its items done and in all."""
    return lambda done, total: part_of(report, start, end)(done / total)
