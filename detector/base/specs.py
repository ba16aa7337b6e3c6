"""The SPEC syntax of the command line: `equalize+pca:components=40`."""

import re
from dataclasses import dataclass, field

from detector.base.errors import InvalidValueError

Setting = bool | int | float | str


@dataclass(frozen=True)
class Spec:
    """A name with its settings."""

    name: str
    settings: dict[str, Setting] = field(default_factory=dict)

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{key}={value}" for key, value in self.settings.items())])


def parse_chain(text: str) -> list[Spec]:
    return [parse_spec(step) for step in split_chain(text)]


def split_chain(text: str) -> list[str]:
    """The steps of `a:x=1+b`. A plus before a digit belongs to a number, as in `1e+3`."""
    return re.split(r"\+(?!\d)", text)


def parse_spec(text: str) -> Spec:
    """One `name:setting=value:…`. A colon before a slash belongs to a Windows path."""
    name, *pairs = re.split(r":(?![\\/])", text.strip())
    if not name:
        raise InvalidValueError(f"The spec {text!r} has no name; write it like pca:components=40.")
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals and value):
            raise InvalidValueError(f"In the spec {text!r}, write {pair!r} as setting=value.")
        settings[key.strip()] = _parse_value(value.strip())
    return Spec(name.strip().lower(), settings)


def _parse_value(text: str) -> Setting:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text
