"""Kernels by name: from a SPEC, and from a saved record."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from detector.base.records import get, get_array, require
from detector.base.specs import parse_chain
from detector.machines.kernels import families
from detector.machines.kernels.algebra import Kernel, Mapped, Product, Subset, Sum

KERNELS: dict[str, type[Kernel]] = {
    family.name: family
    for family in (
        families.Linear,
        families.Polynomial,
        families.Gaussian,
        families.InverseMultiquadric,
        families.Multiquadric,
        families.ThinPlate,
        families.Tanh,
        families.BSpline,
        families.Trigonometric,
    )
}
_ALIASES = {"poly": "polynomial", "rbf": "gaussian", "sigmoid": "tanh"}
_DEEPEST = 100


def make_kernel(spec: str | Kernel, degree: int | None = None) -> Kernel:
    """The kernel that a SPEC such as `gaussian:sigma=2` names; `+` in a SPEC adds kernels.

    `degree` goes to each named kernel that has a degree and is given none in the SPEC.
    """
    if isinstance(spec, Kernel):
        return spec
    require(isinstance(spec, str), f"A kernel is a name such as 'gaussian' or a kernel object, not {spec!r}.")
    terms = []
    for step in parse_chain(spec):
        name = step.name.replace("-", "_")
        name = _ALIASES.get(name, name)
        shared = {"degree": degree} if degree is not None and "degree" in _settings_of(name) else {}
        terms.append(_elementary(name, shared | step.settings))
    return functools.reduce(Sum, terms)


def kernel_from_record(record: object, dimension: int) -> Kernel:
    """Rebuild a kernel for `dimension` features from a record that is not trusted."""
    kernel = _rebuild(record, 0)
    require(not kernel.lacks_width, "a kernel has no width")
    kernel.check(dimension)
    return kernel


def _rebuild(record: object, depth: int) -> Kernel:
    require(depth < _DEEPEST, "its kernels are nested too deeply")

    def part(key: str) -> Kernel:
        return _rebuild(get(record, key, dict), depth + 1)

    match get(record, "name", str):
        case Sum.name:
            return Sum(part("left"), part("right"))
        case Product.name:
            return Product(part("left"), part("right"))
        case Subset.name:
            columns = get(record, "columns", list)
            require(all(type(column) is int for column in columns), "a kernel's columns are not integers")
            return Subset(part("inner"), tuple(columns))
        case Mapped.name:
            return Mapped(part("inner"), get_array(record, "matrix", (None, None)))
        case name:
            settings = get(record, "settings", dict)
            require(len(settings) == len(_settings_of(name)), f"its {name} kernel has the wrong settings")
            return _elementary(name, settings)


def _settings_of(name: str) -> list[str]:
    require(name in KERNELS, f"No kernel is called {name!r}; choose from {', '.join(KERNELS)}.")
    return [field.name for field in dataclasses.fields(KERNELS[name])]


def _elementary(name: str, settings: Mapping[str, Any]) -> Kernel:
    known = _settings_of(name)
    for key in settings:
        choices = ", ".join(known) or "none"
        require(key in known, f"The {name} kernel has no setting {key!r}; its settings are: {choices}.")
    return KERNELS[name](**settings)
