"""Watching a cascade at work, to set the threshold at its end."""

import numpy as np

from detector.learning import sampling
from detector.learning.rounds import Session, sample_round
from detector.learning.scenes import Scene
from detector.learning.views import View
from detector.scanning.cascade import Candidates, gather, run_stages
from detector.scanning.component import Component
from detector.scanning.dense import scan_levels

CROPS_PER_IMAGE = 40
"""For the budget of candidates, so many crops count as one image."""


def candidates_in(view: View, component: Component) -> Candidates:
    found = scan_levels(view.pyramid, component.searches(view.low, view.high))
    return run_stages(view.pyramid, component.stages, gather(found))


def choose_rejection(
    session: Session,
    component: Component,
    scenes: list[Scene],
    wrong_per_image: float,
    views: int,
    lowest: float,
) -> float:
    """The score, `lowest` or more, that so many wrong candidates per image exceed."""

    def visit(view: View, scene: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
        found = candidates_in(view, component).distinct()
        wrong = sampling.judge(view, found.boxes).overlaps < sampling.NEGATIVE_OVERLAP
        return found.scores[wrong], 1 / CROPS_PER_IMAGE if view.scene.is_crop else view.share

    usable = [s for s in scenes if not s.is_crop] or [s for s in scenes if not s.partial] or scenes
    seen = session.run("thresholds", sample_round(usable, views, session.random), visit)
    scores = -np.sort(-np.concatenate([scores for scores, _ in seen]))
    allowed = int(wrong_per_image * sum(weight for _, weight in seen))
    return max(float(scores[allowed]), lowest) if allowed < len(scores) else lowest
