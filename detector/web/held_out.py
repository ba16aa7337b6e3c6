"""Which images are kept from training, to score models on. An image never changes sides."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from detector.base.cores import in_parallel, use_cores
from detector.base.errors import DetectorError
from detector.io.atomic import write_atomically
from detector.web.class_list import ClassList
from detector.web.entries import Entry, digest
from detector.web.places import Places, stamp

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
    sides = read_sides(places)
    if _scenes(entries).keys() <= sides.keys():
        return sides
    groups = _groups(places, entries)
    if is_one_scene(places, entries):  # such as one clip: only runs of its frames can be held out
        groups = _groups(places, entries, largest=-(-len(groups) // ONE_IN))
    with places.locked("models"):
        sides = with_new_images(read_sides(places), entries, groups)
        write_atomically(places.held_out, json.dumps(sides).encode())
    return sides


def is_one_scene(places: Places, entries: Mapping[str, Entry]) -> bool:
    """Whether most of the images are near-duplicates of each other, so that no fair split exists."""
    groups = _groups(places, entries)
    return 2 * max(Counter(groups.values()).values(), default=0) > max(len(groups), 2)


def _groups(places: Places, entries: Mapping[str, Entry], largest: int | None = None) -> dict[str, int]:
    names = list(_scenes(entries))
    files = tuple((places.folder / name, stamp(places.folder / name)) for name in names)
    return dict(zip(names, _group_files(files, largest), strict=True))


@lru_cache(2)
def _group_files(files: tuple[tuple[Path, object], ...], largest: int | None) -> list[int]:
    from detector.io.near_duplicates import group_near_duplicates

    with use_cores(None):
        return group_near_duplicates(in_parallel(_thumbnail, files), largest).tolist()


@lru_cache(50_000)
def _thumbnail(file: tuple[Path, object]) -> np.ndarray:
    from detector.io.near_duplicates import thumbnail

    return thumbnail(file[0])


def _scenes(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {name: entry for name, entry in entries.items() if entry.lesson and not entry.crop}


def with_new_images(
    sides: Mapping[str, bool], entries: Mapping[str, Entry], groups: Mapping[str, int] | None = None
) -> dict[str, bool]:
    """Holds out a fifth of each class's images, counting an image with its rarest class, and no crop.

    Near-duplicates, which have one number in `groups`, go to one side, and never take over half of a class.
    """
    scenes = _scenes(entries)
    images_with = Counter(label for entry in scenes.values() for label in entry.classes)
    rarest = {
        name: min(entry.classes, key=lambda label: (images_with[label], label), default="")
        for name, entry in scenes.items()
    }
    images_with[""] = len(scenes)
    kin: dict[object, list[str]] = defaultdict(list)
    for name in sorted(scenes, key=lambda name: (name not in sides, digest(name))):
        kin[groups[name] if groups else name].append(name)
    assigned, images, held = dict(sides), Counter[str](), Counter[str]()
    for names in kin.values():
        kinds = Counter(rarest[name] for name in names)
        images += kinds
        if earlier := [sides[name] for name in names if name in sides]:
            is_held = all(earlier)
        else:
            is_due = any(held[kind] < images[kind] // ONE_IN for kind in kinds)
            is_held = is_due and all(2 * (held[kind] + kinds[kind]) <= images_with[kind] for kind in kinds)
        for name in names:
            held[rarest[name]] += assigned.setdefault(name, is_held)
    return assigned


def split(sides: Mapping[str, bool], entries: Mapping[str, Entry], classes: ClassList) -> Split:
    """A held-out image that is not done serves neither side."""
    training = {name: entry for name, entry in entries.items() if entry.lesson and not sides.get(name)}
    scoring = {name: entry for name, entry in entries.items() if entry.labels.done and sides.get(name)}
    photos = sorted((name, entry.photo and entry.photo.size) for name, entry in scoring.items())
    merges = sorted(
        (kind, into) for kind, into in classes.retired.items() if into
    )  # they change what is found
    done = sum(entry.labels.done for entry in entries.values())
    return Split(
        frozenset(training),
        frozenset(scoring),
        hash_of(training),
        digest((hash_of(scoring), photos, merges)),
        done,
    )


def hash_of(entries: Mapping[str, Entry]) -> str:
    return digest(sorted((name, entry.lesson) for name, entry in entries.items() if entry.lesson))
