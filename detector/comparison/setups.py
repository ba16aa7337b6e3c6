"""The rows of a comparison, each as the options with which `train` builds it."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from detector.base.records import require
from detector.features.registry import Features, make_representation
from detector.io.dataset import Dataset
from detector.learning.maps import joined_network, make_maps
from detector.learning.options import AFTER_TEMPLATES
from detector.learning.scenes import has_context, scenes_of
from detector.machines.kernels.registry import make_kernel
from detector.machines.specs import DEFAULT, make_classifier

Choice = str | Sequence[str] | None

USUAL_FEATURES = (
    "pixels",
    "equalize+pixels",
    "equalize+pca",
    "haar",
    "equalize+fisher",
    "lbp",
    "hog",
    "patches",
)


@dataclass(frozen=True)
class Setup:
    """One combination, in the SPECs that `detector train` takes.

    Its features are either computed on a crop, or pooled from a `map`. `select` is None for all of them.
    """

    features: str | None
    classifier: str = DEFAULT
    kernel: str = "gaussian"
    select: int | None = None
    map: str | None = None

    @property
    def source(self) -> str:
        """A name for its features."""
        return self.features or f"map {self.map}"

    def __str__(self) -> str:
        selected = f"select {self.select}" if self.select else ""
        return ", ".join(filter(None, [self.source, self.classifier, self.kernel, selected]))


def default_setup(dataset: Dataset, label: str, window: tuple[int, int]) -> Setup:
    """What `train` builds with no options. It enlarges small crops, for which smaller cells stand here."""
    if has_context(scenes_of(dataset, [label], False, [])):
        return Setup(None, map="learned")
    features = "patches:atoms=96:keep=true" + ":cell=2" * (min(window) < 12)
    return Setup(features, AFTER_TEMPLATES.classifier or DEFAULT)


@dataclass(frozen=True)
class Rows:
    """What was asked for. Making one refuses unknown names, before any image is read.

    Attributes:
        features: each SPEC or object by the name that it has in the results.
    """

    features: Mapping[str, Features]
    maps: Sequence[str]
    classifiers: Sequence[str]
    kernels: Sequence[str]

    @classmethod
    def of(
        cls, features: Features | Sequence[Features] | None, maps: Choice, classifier: Choice, kernel: Choice
    ) -> "Rows":
        rows = cls(
            _representations(features), _specs(maps), _specs(classifier), _specs(kernel) or ["gaussian"]
        )
        for pair in itertools.product(rows.classifiers or [""], rows.kernels):
            make_classifier(*pair)
        for spec in rows.maps:
            require(
                make_maps(spec),
                f"No features are pooled from the map {spec!r}; compare learned, learned+cells, a hub name "
                "or an ONNX file, or give --features hog.",
            )
        return rows

    def setups(self, default: Setup, window_given: bool) -> list[Setup]:
        """Every combination, and the default. What is not named is as in the default."""
        sources: list[tuple[str | None, str | None]] = [(None, spec) for spec in self.maps]
        if default.map and not self.features:
            sources.insert(0, (None, default.map))
        for name in self.features or USUAL_FEATURES:
            joined = default.map and not window_given and joined_network(self.features.get(name))
            sources.append((None, f"{default.map}+{name}") if joined else (name, None))
        setups = [
            Setup(features, classifier, kernel, map=spec)
            for (features, spec), kernel in itertools.product(sources, self.kernels)
            for classifier in self.classifiers or ["svm" if make_kernel(kernel).order else default.classifier]
        ]
        return list(dict.fromkeys([*setups, default]))

    def train_options(self, setup: Setup, default: Setup, window: tuple[int, int]) -> dict[str, Any]:
        """Keyword arguments of `train`. The default needs none."""
        options = asdict(setup) | {"window": None}
        if setup.features:
            options |= {"features": self.features.get(setup.features, setup.features), "window": window}
        return dict.fromkeys(options) if setup == default else options


def _representations(choice: Features | Sequence[Features] | None) -> dict[str, Features]:
    """Each by the name that it has in the results. A SPEC is its own name, and an object has its steps'."""
    named: dict[str, Features] = {}
    items = list(choice) if isinstance(choice, list | tuple | set) else [choice]
    for item in sorted(items, key=lambda item: not isinstance(item, str)):  # SPECs keep their names
        if item is None or isinstance(item, str):
            named |= {spec: spec for spec in _specs(item)}
            continue
        name = "+".join(step.name for step in make_representation(item).steps)
        names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        named[next(each for each in names if each not in named)] = item
    for features in named.values():
        make_representation(features)
    return named


def _specs(choice: Choice) -> list[str]:
    texts = [choice] if isinstance(choice, str) else list(choice or [])
    require(all(isinstance(text, str) for text in texts), f"A SPEC is text such as 'haar', not {choice}.")
    return list(dict.fromkeys(spec.strip() for text in texts for spec in text.split(",") if spec.strip()))
