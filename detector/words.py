"""`from_words`: a detector of things that are only named."""

import functools
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from detector.base.errors import DetectorWarning
from detector.base.records import require
from detector.features.network.large import LargeModel
from detector.model import SHIPPED, Detector, load
from detector.scanning.component import Calibration, Component, ObjectClass
from detector.scanning.proposers.names import NameProposer
from detector.scanning.sizes import UNLIMITED, Sizes

Names = str | Iterable[str] | Mapping[str, str]

PROMPT = "a photo of a {}"
LONGEST_NAME = 200
LOWEST_SCORE = -1.2
SIZES = Sizes(UNLIMITED, low_share=1 / 96, floor=20)
CALIBRATION, THRESHOLD = Calibration(6.5, -1.4), 0.25
"""Fitted by benchmarks.words."""


def from_words(names: Names) -> Detector:
    """A detector of things that need no labels, only English names. It takes about a second an image.

    The first use downloads the large model. A class of a shipped model is found by that fast model instead,
    unless it has a description; the detector's `training["advice"]` then says so.

    Args:
        names: each is NAME or NAME=DESCRIPTION, such as "cat=a sleeping cat"; or a dict of descriptions.
    """
    described = descriptions(names)
    components, notes, known = [], [], set[str]()
    for model, part in shipped_classes([name for name, text in described.items() if not text]).items():
        if new := [kind.label for kind in part.classes if kind.label not in known]:
            components.append(part.only(new))
            known.update(new)
            notes += [
                f"{name}: found by the shipped model {model}, which is much faster. "
                f'For the large model, ask for "{name}={name}".'
                for name in new
            ]
    if texts := {name: text or name for name, text in described.items() if name not in known}:
        proposer, cut = name_proposer(list(texts.values()))
        for (name, text), is_cut in zip(texts.items(), cut, strict=True):
            remedy = f"give a few English words, as in {name[:30]}=DESCRIPTION."
            require(not is_cut, f"{text!r} is too long for the large model; {remedy}")
            if not re.search("[a-z]", text.lower()) or any(c.isalpha() and not c.isascii() for c in text):
                message = f"The large model knows English, and may not know {text!r}; {remedy}"
                warnings.warn(message, DetectorWarning, stacklevel=2)
        classes = tuple(ObjectClass(name, CALIBRATION, THRESHOLD) for name in texts)
        components.append(Component(classes, SIZES, proposer))
    return Detector(components, {"advice": notes})


def descriptions(names: Names) -> dict[str, str]:
    """Each name's description, which may be empty."""
    if isinstance(names, Mapping):
        pairs = list(names.items())
    else:
        pairs = [text.partition("=")[::2] for text in ([names] if isinstance(names, str) else names)]
    require(pairs, "Give at least one name to find.")
    described: dict[str, str] = {}
    for pair in pairs:
        name, text = (" ".join(part.split()) for part in pair)
        require(name, 'A name to find is empty; give one such as "traffic cone".')
        require(len(name + text) <= LONGEST_NAME, f"{name[:30]!r}... is too long; give a few words.")
        require((name + text).isprintable(), f"{name + text!r} holds characters that are not text.")
        require(described.setdefault(name, text) == text, f"{name!r} is given with two descriptions.")
    return described


def name_proposer(texts: Sequence[str]) -> tuple[NameProposer, np.ndarray]:
    """Also whether each text was too long, and was cut."""
    model = LargeModel.installed()
    things = [re.sub(r"^(an?|the) ", "", _plain(text)) for text in texts]
    embeddings, cut = model.embed([PROMPT.format(thing) for thing in things])
    return NameProposer(model, embeddings, LOWEST_SCORE), cut


def shipped_classes(names: Sequence[str]) -> dict[str, Component]:
    """For each shipped model that knows any of the names, also as plurals, its part that finds them."""
    parts = {}
    for model in (model for model in SHIPPED if names and not model.startswith("thesis-")):
        component = _component_of(model)
        index_of = {form: n for n, kind in enumerate(component.classes) for form in _forms(kind.label)}
        if known := {name: index_of[key] for name in names if (key := _plain(name)) in index_of}:
            classes = tuple(replace(component.classes[index], label=name) for name, index in known.items())
            proposer = component.proposer.only(list(known.values()))
            parts[model] = replace(component, classes=classes, proposer=proposer)
    return parts


@functools.cache
def _component_of(model: str) -> Component:
    (component,) = load(model)._components
    return component


def _plain(name: str) -> str:
    return name.replace("_", " ").lower()


def _forms(label: str) -> tuple[str, ...]:
    return label, f"{label}s", f"{label}es", *["people"] * (label == "person")
