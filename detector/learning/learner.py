"""The learner: from scenes to one component for all their classes, in steps that can each be called alone.

The images are dealt into folds. A view's candidates come from parts that did not see its fold, where there
are such, so each stage learns from mistakes like those that new images will bring.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detector.base.cores import in_parallel
from detector.base.progress import Report, counting, part_of, unreported
from detector.evaluation.matching import Matches
from detector.learning import sizing
from detector.learning.calibration import Figures, calibrate, choose_carry, matches_by_class
from detector.learning.proposing import Batch
from detector.learning.readers import ReaderLearner, reader_learner
from detector.learning.recipe import Recipe, StageRecipe
from detector.learning.sampling import Samples, are_wrong, draw
from detector.learning.scenes import Scene
from detector.learning.stages import StageLearner
from detector.learning.views import View, Viewer
from detector.scanning.candidates import Candidates
from detector.scanning.component import Component, ObjectClass
from detector.scanning.sizes import Sizes
from detector.scanning.stage import DUPLICATE_OVERLAP, distinct

SURVEYED_IMAGES, MEASURED_IMAGES = 16, 150
CROPS_PER_IMAGE = 40
"""In counting wrong candidates, so many crops are one image."""

CROP_SHARE = 0.4
"""A crop gives this share of the samples that an image gives."""

LOWEST_HANDED_ON = -1.3
SECOND_LOOK_CARRY = 0.5


class Draft(NamedTuple):
    """A component, and its like that has not seen its fold for each of the first folds."""

    component: Component
    by_fold: Sequence[Component] = ()
    carries: tuple[float, ...] = ()

    def unseen(self, view: View) -> Component:
        return self.by_fold[view.fold] if view.fold < len(self.by_fold) else self.component

    def changed(self, change: Callable[[Component], Component]) -> "Draft":
        return Draft(change(self.component), list(map(change, self.by_fold)), self.carries)


class Learner:
    """Making one checks the recipe against the labels, and reads no pixels."""

    def __init__(self, scenes: Sequence[Scene], labels: Sequence[str], recipe: Recipe) -> None:
        self.scenes, self.labels, self.recipe = scenes, labels, recipe
        turns = recipe.augmentation.turns
        self.sizes = Sizes(recipe.min_size) if recipe.min_size else sizing.choose_sizes(scenes, turns)
        self.proposing = recipe.proposer.learner(scenes, labels, self.sizes, recipe)
        self._readers = [reader_learner(stage, scenes) for stage in recipe.stages]
        detail = max((part.raw.object_height for part in self._readers), default=0)
        self.viewer = Viewer(
            scenes, self.sizes, recipe, self.proposing.zoom, self.proposing.largest_zoom, detail
        )

    def learn(self, report: Report = unreported) -> tuple[Component, Figures]:
        """All the steps."""
        stages = self.recipe.stages
        ends = np.linspace(0.5 if len(self.viewer.views) < 500 else 0.3, 0.95, len(stages) + 1)
        draft = self.proposer(part_of(report, 0, ends[0]))
        for index, (recipe, features) in enumerate(zip(stages, self._readers, strict=True)):
            part = part_of(report, *ends[index : index + 2])
            draft = self._stage(draft, recipe, features, part, last=index + 1 == len(stages))
        return self.calibrate(draft, part_of(report, ends[-1], 1))

    def proposer(self, report: Report = unreported) -> Draft:
        """With no stage yet."""
        whole, by_fold = self.proposing.fit(self.viewer, report)
        classes, suppression = tuple(map(ObjectClass, self.labels)), sizing.choose_suppression(self.scenes)
        suppression = suppression if self.recipe.exclusive else replace(suppression, exclusive=False)
        parts = [Component(classes, self.sizes, proposer, (), suppression) for proposer in (whole, *by_fold)]
        return Draft(parts[0], parts[1:])

    def stage(self, draft: Draft, recipe: StageRecipe, report: Report = unreported) -> Draft:
        """With one more stage, which learns from the draft's candidates."""
        return self._stage(draft, recipe, reader_learner(recipe, self.scenes), report, last=False)

    def calibrate(self, draft: Draft, report: Report = unreported) -> tuple[Component, Figures]:
        """The component, adjusted on the plain views of the held-out folds, and its figures there."""
        held_out = [view for view in self.viewer.views if not view.number and view.fold < len(draft.by_fold)]
        views = _first(held_out, MEASURED_IMAGES)
        measured = [kind for kind in range(len(self.labels)) if self._can_measure(kind, views)]
        if not measured:
            return draft.component, {}
        by_view = in_parallel(lambda view: self._try(draft, view), views, counting(report))
        component, trials = draft.component, list(zip(*by_view, strict=True))
        matches: Sequence[list[Matches]] = trials[0]
        if len(trials) > 1:
            component, matches = choose_carry(
                component, dict(zip(draft.carries, trials, strict=True)), measured
            )
        return calibrate(component, [view.scene for view in views], matches, measured)

    def _stage(
        self, draft: Draft, recipe: StageRecipe, features: ReaderLearner, report: Report, last: bool
    ) -> Draft:
        draft = self._handing_on(draft, recipe.candidates) if recipe.candidates else draft
        views, how = self.viewer.views, recipe.sampling
        shares = {view: CROP_SHARE if view.scene.is_crop else 1 for view in views}
        each = np.clip(how.samples[0] * len(views) / self.recipe.views, *how.samples) / sum(shares.values())

        def gather(view: View) -> Samples:
            batches = self._scan(draft.unseen(view), view, features.raw.object_height > 0)
            return draw(view, batches, features.raw, how, len(self.labels), int(each * shares[view]) + 1)

        samples = Samples.join(in_parallel(gather, views, counting(report, 0, 0.5)))
        if last:
            self.proposing.forget([view for view in views if view.number] + views[MEASURED_IMAGES:])
        learner = StageLearner(recipe, features, samples, self.recipe.seed)
        del samples
        report(0.55)
        if recipe.bootstrap:
            from detector.learning.bootstrap import add_false_alarms  # compiled, so imported only when needed

            add_false_alarms(learner, self.viewer, recipe.bootstrap, features.raw, part_of(report, 0.55, 0.9))
        pairs = zip((draft.component, *draft.by_fold), learner.fit(), strict=False)
        parts = [replace(part, stages=(*part.stages, stage)) for part, stage in pairs]
        draft = Draft(parts[0], parts[1:], recipe.carries)
        report(1)
        return self._with_second_look(draft, recipe, features) if recipe.second_look else draft

    def _with_second_look(self, draft: Draft, recipe: StageRecipe, features: ReaderLearner) -> Draft:
        draft = draft.changed(lambda part: part.with_last_stage(threshold=LOWEST_HANDED_ON))
        gate = self._score_passed_by(draft, recipe.second_look, LOWEST_HANDED_ON)
        reader = features.again(self.recipe.augmentation.mirror)

        def twice(part: Component) -> Component:
            again = replace(part.stages[-1], reader=reader, gate=gate, carry=SECOND_LOOK_CARRY)
            return replace(part, stages=(*part.stages, replace(again, threshold=recipe.lowest)))

        carries = tuple(dict.fromkeys((SECOND_LOOK_CARRY, *recipe.carries)))
        return draft.changed(twice)._replace(carries=carries)

    def _handing_on(self, draft: Draft, wrong_per_image: float) -> Draft:
        """With the threshold on its last part that lets so many wrong candidates through."""

        def passing(threshold: float) -> Draft:
            if draft.component.stages:
                return draft.changed(lambda part: part.with_last_stage(threshold=threshold))
            return draft.changed(lambda part: replace(part, proposer=part.proposer.with_threshold(threshold)))

        lowest = LOWEST_HANDED_ON if draft.component.stages else self.proposing.lowest
        return passing(self._score_passed_by(passing(lowest), wrong_per_image, lowest))

    def _score_passed_by(self, draft: Draft, wrong_per_image: float, lowest: float) -> float:
        def wrong_scores(view: View) -> np.ndarray:
            found = Candidates.join([batch.found for batch in self._scan(draft.unseen(view), view)])
            return found.scores.max(1)[are_wrong(view.scene, found.boxes)]

        views = self.viewer.views
        views = [view for view in views if not (view.scene.is_crop and view.scene.partial)] or views
        step = max(int(sum(_weight(view) for view in views if not view.number) / SURVEYED_IMAGES), 1)
        views = _first(views[::step], SURVEYED_IMAGES)
        scores = -np.sort(-np.concatenate(in_parallel(wrong_scores, views)))
        allowed = int(wrong_per_image * sum(map(_weight, views)))
        return float(scores[allowed]) if allowed < len(scores) else lowest

    def _scan(
        self, component: Component, view: View, with_pixels: bool = False, overlap: float = DUPLICATE_OVERLAP
    ) -> list[Batch]:
        """What a further stage would be given."""
        with_pixels |= any(stage.reader.object_height for stage in component.stages)
        return [
            Batch(site, distinct(component.run_stages(site, found), overlap), objects)
            for site, found, objects in self.proposing.scan(component.proposer, view, with_pixels)
        ]

    def _try(self, draft: Draft, view: View) -> list[list[Matches]]:
        """The view's matches, for each share that the last stage might carry."""
        component = draft.unseen(view)
        if not component.stages:
            trials = [[batch.found for batch in self._scan(component, view, overlap=1)]]
        else:
            *earlier, last = component.stages
            batches = self._scan(
                replace(component, stages=tuple(earlier)), view, last.reader.object_height > 0, last.distinct
            )
            pairs = [(found, last.opinions(site, found)) for site, found, _ in batches]
            trials = [
                [replace(last, carry=carry).mix(*pair) for pair in pairs]
                for carry in draft.carries or [last.carry]
            ]
        return [matches_by_class(component, view.scene, Candidates.join(parts)) for parts in trials]

    def _can_measure(self, kind: int, held_out: list[View]) -> bool:
        folds = [fold for scene, fold in self.viewer.folds.items() if kind in scene.classes]
        shown = any(kind in view.scene.classes for view in held_out)
        return len(folds) >= self.recipe.least_images and len(set(folds)) > 1 and shown


def _weight(view: View) -> float:
    return 1 / CROPS_PER_IMAGE if view.scene.is_crop else 1


def _first(views: list[View], images: int) -> list[View]:
    return views[: int(np.searchsorted(np.cumsum(list(map(_weight, views))), images)) + 1]
