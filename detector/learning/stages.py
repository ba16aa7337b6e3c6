"""Fitting a stage to its samples: the features, the classifier and the box refiner."""

from dataclasses import replace

import numpy as np

from detector.base.cores import by_rows
from detector.learning.readers import ReaderLearner
from detector.learning.recipe import StageRecipe
from detector.learning.sampling import Samples, balanced_weights
from detector.machines.collapse import reduce_rank
from detector.machines.decisions import Decision
from detector.machines.estimators import clear_signs
from detector.machines.outputs import fit_outputs
from detector.machines.selection import select_features
from detector.machines.solvers.ridge import ManyOutputRidge
from detector.machines.specs import make_classifier
from detector.scanning.stage import Stage

MOST_SOLVED_OUTRIGHT = 1_300
"""Features. A refiner of more is fitted by descent, at this cost."""

REFINER_COST = 0.5


class StageLearner:
    """Keeps a stage's samples, so that it can take more and fit again.

    The first samples settle the representation and the selected features, and the first fit σ and C.
    """

    def __init__(self, recipe: StageRecipe, features: ReaderLearner, samples: Samples, seed: int) -> None:
        self._recipe, self._features, self._seed = recipe, features, seed
        self._estimator = make_classifier(recipe.classifier, recipe.kernel, seed)
        features.fit(
            samples.inputs, clear_signs(samples.targets.max(1)) * samples.usable, np.random.default_rng(seed)
        )
        self._samples = replace(samples, inputs=features.transform(samples.inputs))
        if recipe.select:
            x, targets = self._samples.inputs, samples.targets
            (decision,) = self._decisions(final=False, settle=False)
            columns = select_features(decision, x, targets, recipe.select)
            features.keep(columns)
            self._samples = replace(samples, inputs=x[:, columns])

    def add(self, samples: Samples, stage: Stage) -> None:
        """From now on, the negatives that this stage likes best are preferred."""
        joined = Samples.join(
            [self._samples, replace(samples, inputs=self._features.transform(samples.inputs))]
        )
        self._samples = replace(joined, scores=by_rows(stage.decision, joined.inputs).max(1))

    def fit_roughly(self) -> Stage:
        """For finding its mistakes. It has no refiner, and leaves out the first fold."""
        return self._stage(self._decisions(final=False)[0], None)

    def fit(self) -> list[Stage]:
        """The stage, and then one that has not seen its fold for each of the first folds."""
        decisions = self._decisions(final=True)
        return list(map(self._stage, decisions, self._refiners(decisions)))

    def _stage(self, decision: Decision, refiner: np.ndarray | None) -> Stage:
        how = self._recipe
        return Stage(
            self._features.reader, decision, refiner, how.carries[0], how.lowest, distinct=how.distinct
        )

    def _decisions(self, final: bool, settle: bool = True) -> list[Decision]:
        samples, recipe = self._samples, self._recipe
        weights, folds = balanced_weights(samples.classes) * samples.usable, samples.folds
        once = not (final and recipe.refit)
        if once and folds.any():
            weights = weights * (folds != 0)
        odds = np.exp(np.minimum(samples.scores, 0))
        fitted = fit_outputs(
            self._estimator,
            samples.inputs,
            samples.targets,
            weights,
            None if once else folds,
            odds,
            samples.groups,
            most=recipe.fitted,
        )
        self._estimator = fitted.estimator if settle else self._estimator
        decisions = [fitted.decision, *fitted.by_fold]
        if recipe.rank:
            decisions = [reduce_rank(decision, samples.inputs, recipe.rank) for decision in decisions]
        return decisions * 2 if final and once and folds.any() else decisions

    def _refiners(self, decisions: list[Decision]) -> list[np.ndarray | None]:
        """One for each decision, from the folds that it saw. It shares a decision's derived features."""
        near = self._samples[np.isfinite(self._samples.steps[:, 0])]
        if getattr(self._features.reader, "reach", 0) or not len(near):
            return [None] * len(decisions)
        x = near.inputs
        if all(
            decision.expand(x[:1]).shape[1] == x.shape[1] <= MOST_SOLVED_OUTRIGHT for decision in decisions
        ):
            ridge = ManyOutputRidge(self._recipe.refiner_ridge)
            ridge.fit(x, near.steps, near.targets.max(1) + 1.5, near.folds)
            return [ridge.weights_, *ridge.fold_weights_, *[ridge.weights_] * len(decisions)]
        from detector.machines.primal import FeatureSpace

        seen = [near.folds != fold for fold in range(-1, len(decisions) - 1)]
        return [
            FeatureSpace(x[rows], getattr(decision, "basis", None)).regress(
                near.steps[rows], REFINER_COST, self._seed
            )
            for decision, rows in zip(decisions, seen, strict=True)
        ]
