"""The threshold at which a class reaches a wanted recall or precision, and how sure that is."""

from typing import Literal, NamedTuple

import numpy as np

from detector.evaluation.curves import Curve

_RISK = 0.05  # on each side of the interval


class Goal(NamedTuple):
    measure: Literal["recall", "precision"]
    least: float


class Choice(NamedTuple):
    """The threshold that just meets a goal on these images, and its 90% interval for other such images.

    Attributes:
        safe: the end at which the goal is met with 95% confidence, or None with too few objects.
        bold: its other end.
    """

    threshold: float
    safe: float | None
    bold: float


def choose(curve: Curve, goal: Goal) -> Choice | None:
    """None if no threshold meets the goal. The bounds are Clopper and Pearson's, at each threshold."""
    from scipy.special import bdtr, bdtrc

    right = curve.right
    tries = np.full_like(right, curve.objects) if goal.measure == "recall" else right + curve.wrong

    def cheapest(meets: np.ndarray) -> float | None:
        """Recall is paid for in false alarms, and precision in misses."""
        places = np.flatnonzero(meets & (right > 0))
        if not len(places):
            return None
        needed = right[places[0 if goal.measure == "recall" else -1]]
        return curve.rounded(curve.thresholds[places[right[places] == needed][0]])

    threshold = cheapest(right >= goal.least * tries - 1e-9)
    if threshold is None:
        return None
    safe = cheapest(bdtrc(right - 1, tries, goal.least) <= _RISK)
    return Choice(threshold, safe, cheapest(bdtr(right, tries, goal.least) >= _RISK) or threshold)


def shortfall(label: str, curve: Curve, goal: Goal, choice: Choice | None) -> str | None:
    """What the user should know about a goal that is not met, or not surely."""
    wanted = f"a {goal.measure} of {goal.least:g}"
    if choice is None:
        best = getattr(curve, goal.measure).max(initial=0)
        return f"{label}: no threshold gives {wanted}; the most is {best:.3f}. It keeps its own threshold."
    if choice.safe is not None:
        return None
    if goal.least == 1:
        return f"{label}: no set of images can promise {wanted} on others."
    needed = np.ceil(np.log(_RISK) / np.log(goal.least))
    return (
        f"{label}: these images cannot promise {wanted} on others. That takes at least {needed:,.0f} "
        "objects, if the model makes no mistake on them."
    )
