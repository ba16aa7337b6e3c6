"""Which images are kept from training, to score models on. An image never changes sides."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import TypeAdapter

from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.web.entries import Entry, digest
from detector.web.places import Places

ONE_IN = 5
_SIDES = TypeAdapter(dict[str, bool])


class Split(NamedTuple):
    """The images to learn from and to score on, each with a hash that changes when their labels do.

    `done` counts the finished images of both kinds.
    """

    training: frozenset[str]
    scoring: frozenset[str]
    training_hash: str
    scoring_hash: str
    done: int


def read_sides(places: Places) -> dict[str, bool]:
    """By name, whether each image that has been given a side is held out."""
    try:
        return _SIDES.validate_python(json.loads(places.held_out.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise DetectorError(
            f"Cannot read {places.held_out}. Restore it, or delete it to hold out other images; "
            "earlier models may have learned from those."
        ) from error


def assign_sides(places: Places, entries: Mapping[str, Entry]) -> dict[str, bool]:
    """Give each newly labelled image a side, for good."""
    with places.locked("models"):
        sides = with_new_images(read_sides(places), entries)
        write_atomically(places.held_out, json.dumps(sides).encode())
    return sides


def with_new_images(sides: Mapping[str, bool], entries: Mapping[str, Entry]) -> dict[str, bool]:
    """Holds out a fifth of each class's images, counting an image with its rarest class, and no crop."""
    scenes = {name: entry for name, entry in entries.items() if entry.lesson and not entry.crop}
    images_with = Counter(label for entry in scenes.values() for label in entry.classes)
    assigned, images, held = dict(sides), Counter[str](), Counter[str]()
    for name in sorted(scenes, key=lambda name: (name not in sides, digest(name))):
        group = min(scenes[name].classes, key=lambda label: (images_with[label], label), default="")
        images[group] += 1
        held[group] += assigned.setdefault(name, held[group] < images[group] // ONE_IN)
    return assigned


def split(sides: Mapping[str, bool], entries: Mapping[str, Entry]) -> Split:
    """A held-out image that is not done serves neither side."""
    training = {name: entry.lesson for name, entry in entries.items() if entry.lesson and not sides.get(name)}
    scoring = {name: entry.lesson for name, entry in entries.items() if entry.labels.done and sides.get(name)}
    hashes = (digest(sorted(lessons.items())) for lessons in (training, scoring))
    done = sum(entry.labels.done for entry in entries.values())
    return Split(frozenset(training), frozenset(scoring), next(hashes), next(hashes), done)
