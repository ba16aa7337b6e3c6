"""From what a user asks for to the classes of a run and their thresholds."""

from collections.abc import Collection, Iterable, Mapping

from detector.base.errors import InvalidValueError


def chosen_thresholds(
    defaults: Mapping[str, float],
    general: float | None,
    by_class: Mapping[str, float],
    labels: str | Iterable[str] | None,
) -> tuple[dict[str, float], dict[str, float]]:
    """The thresholds that the user gave, and those of every class that is wanted, in the model's order."""
    wanted = list(defaults) if labels is None else [labels] if isinstance(labels, str) else list(labels)
    require_known([*by_class, *wanted], defaults)
    given = ({} if general is None else dict.fromkeys(defaults, general)) | dict(by_class)
    for value in given.values():
        if not 0 <= value <= 1:
            raise InvalidValueError(f"A threshold is a probability from 0 to 1, not {value}.")
    return given, {label: given.get(label, least) for label, least in defaults.items() if label in wanted}


def require_known(labels: Iterable[str], known: Collection[str]) -> None:
    for label in labels:
        if label not in known:
            raise InvalidValueError(
                f"There is no class {label!r} in this run; it has {', '.join(map(repr, known))}."
            )
