"""The outcome of a comparison: its runs, best first."""

import itertools
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from detector.comparison.detectors import WholeDetector
from detector.comparison.runs import Run
from detector.comparison.setups import Rows, Setup
from detector.comparison.statistics import Estimate, Figures, measure
from detector.comparison.windows import Windows


@dataclass(frozen=True, eq=False)
class Result:
    """One run, measured.

    Attributes:
        gap: how far its log AUC lies below the best run's. The intervals hold for all runs at once.
    """

    run: Run
    figures: Figures
    gap: Estimate
    microseconds: float

    @property
    def beyond_noise(self) -> bool:
        return self.gap.low > 0

    def metrics(self) -> dict[str, Any]:
        rates = self.figures.detection_rates
        return asdict(self.run.setup) | {
            "log_auc": asdict(self.figures.log_auc),
            "auc": asdict(self.figures.auc),
            "detection_rates": {f"{rate:g}": asdict(estimate) for rate, estimate in rates.items()},
            "gap": asdict(self.gap) | {"beyond_noise": self.beyond_noise},
            "roc": {key: rates.round(7).tolist() for key, rates in asdict(self.figures.roc).items()},
            "feature_count": self.run.decision.dimension,
            "microseconds_per_window": self.microseconds,
        }


def rank(runs: Sequence[Run], test: Windows, seed: int = 0) -> list[Result]:
    """Scored runs by log AUC. Of equals, the one with fewer features comes first."""
    pairs = zip(runs, measure([run.scores for run in runs], test.y, test.groups, seed), strict=True)
    ranked = sorted(pairs, key=lambda pair: (-_merit(pair[1]), pair[0].decision.dimension))
    best = ranked[0][1]
    return [
        Result(run, figures, best.lead_over(figures, len(runs) - 1), 1e6 * run.seconds / len(test))
        for run, figures in ranked
    ]


def _merit(figures: Figures) -> float:
    return round(figures.log_auc.value, 9)


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `detector.compare` found.

    Attributes:
        results: the runs on windows, best first.
        detectors: the leading ones and the default as whole detectors, best first; or none.
        default: what `train` builds with no options.
        held_out: the test windows were split off the one data set.
        notices: a sentence for each thing that was resized, mended or left out.
    """

    results: list[Result] = field(repr=False)
    label: str
    training: Windows = field(repr=False)
    test: Windows = field(repr=False)
    held_out: bool
    seed: int
    notices: list[str]
    rows: Rows = field(repr=False)
    default: Setup
    detectors: Sequence[WholeDetector] = field(default=(), repr=False)

    @property
    def winner(self) -> Setup:
        return self.detectors[0].setup if self.detectors else self.results[0].run.setup

    @property
    def window(self) -> tuple[int, int]:
        """Width and height."""
        return self.test.pixels.shape[2], self.test.pixels.shape[1]

    def tie_break(self) -> str:
        """A sentence on why the winner won, if another run has the very same log AUC."""
        best, *equals = (
            each for each in self.results if _merit(each.figures) == _merit(self.results[0].figures)
        )
        if self.detectors or not equals:
            return ""
        has_fewest = best.run.decision.dimension < equals[0].run.decision.dimension
        reason = (
            "it has the fewest features" if has_fewest else "none has fewer features, and it was listed first"
        )
        others = "One other run has" if len(equals) == 1 else f"{len(equals)} other runs have"
        return f"{others} exactly the winner's log AUC. It won because {reason}."

    def names(self) -> list[str]:
        """A short name for each result, without the classifier or kernel that all of them have."""
        setups = [result.run.setup for result in self.results]
        shared = [part for part in ("classifier", "kernel") if len({getattr(s, part) for s in setups}) == 1]
        blanks: dict[str, Any] = dict.fromkeys(shared, "")
        return [str(replace(setup, **blanks)) + " (default)" * (setup == self.default) for setup in setups]

    def verdict(self) -> str:
        """Why the winner won, if that was as a whole detector or on a tie."""
        if not self.detectors:
            return self.tie_break()
        best = self.detectors[0]
        if best.setup != self.default:
            sure = "more than noise" if best.gain.low > 0 else "a lead that may still be noise"
            return f"As a whole detector, {best.setup} beats the default by {best.gain.value:.3f} AP, {sure}."
        return "No other run is clearly better than the default as a whole detector." * (
            len(self.detectors) > 1
        )

    def train_options(self, setup: Setup | None = None) -> dict[str, Any]:
        """The keyword arguments with which `detector.train` builds a run, by default the winner."""
        own = self.rows.train_options(setup or self.winner, self.default, self.window)
        return {"labels": [self.label], **own, "seed": self.seed}

    def train_command(
        self, dataset: str | os.PathLike[str], setup: Setup | None = None, **data_options: Any
    ) -> str:
        """The same as a command, quoted for this system's shell."""
        setup = setup or self.winner
        options = {
            "out": "winner.safetensors",
            "label": self.label,
            **data_options,
            **self.train_options(setup),
        }
        del options["labels"]
        if options["window"]:
            options |= {"window": "x".join(map(str, self.window)), "features": setup.features}
        words = ["detector", "train", f"./{dataset}" if str(dataset).startswith("-") else str(dataset)]
        for name, value in options.items():
            if value:
                flag = f"--{name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def metrics(self) -> dict[str, Any]:
        """Every figure, in JSON's types."""
        return {
            "label": self.label,
            "window": list(self.window),
            "seed": self.seed,
            "training": self.training.counts(),
            "test": self.test.counts() | {"held_out": self.held_out},
            "runs": [result.metrics() for result in self.results],
            "pairs": self._pairs(),
            "detectors": [
                asdict(each.setup) | {"ap": asdict(each.ap), "gain": asdict(each.gain)}
                for each in self.detectors
            ],
            "default": asdict(self.default),
            "winner": asdict(self.winner),
            "notices": self.notices,
            "tie_break": self.tie_break(),
        }

    def _pairs(self) -> list[dict[str, Any]]:
        """Each run against each that ranks below it, by their places in `runs`."""
        figures = [result.figures.resampled for result in self.results]
        pairs = list(itertools.combinations(range(len(figures)), 2))
        return [
            {
                "runs": [first, second],
                "gap": asdict(figures[first].lead_over(figures[second], len(pairs))),
                "p_value": figures[first].p_value(figures[second]),
            }
            for first, second in pairs
        ]
