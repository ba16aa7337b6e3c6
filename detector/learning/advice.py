"""What the trainer tells the user to try next."""

WEAK_AP = 0.8
FEW_HELD_OUT = 15


def advise(label: str, objects: int, figures: dict[str, float] | None, has_network: bool) -> list[str]:
    if figures is None:
        return [
            f"{label}: too few images to hold any out, so its accuracy is unmeasured and its scores are only "
            "roughly calibrated. Label at least 8 images that show it."
        ]
    advice = []
    if figures["objects"] < FEW_HELD_OUT:
        advice.append(
            f"{label}: the figures rest on only {figures['objects']} held-out objects, so they are rough."
        )
    if figures["ap"] < WEAK_AP:
        remedies = ["run detector evaluate and look for missing labels among the false alarms"]
        if objects < 200:
            remedies.append(f"label more than the {objects} objects that there are")
        if not has_network:
            remedies.append("if it bends or varies in outline, train with --features network")
        advice.append(f"{label}: the held-out AP is weak. To raise it, {'; '.join(remedies)}.")
    return advice


def lack_of_backgrounds(label: str) -> str:
    return (
        f"{label}: the data shows little or nothing without it, so built-in backgrounds served as negatives. "
        "A few dozen photos of the places where you will search, given with --backgrounds, "
        "will cut false alarms."
    )


def on_choices(cells_gain: float, turns_gain: float) -> list[str]:
    advice = []
    if cells_gain:
        advice.append(
            f"Gradient cells raised the held-out AP by {cells_gain:.2f}, so they are joined to the learned "
            "map. For a quicker model that can be exported, train with --map learned."
        )
    if turns_gain:
        advice.append(
            f"Turning the images raised the held-out AP by {turns_gain:.2f}. If your objects have no "
            "upright, as when they are seen from above, train with --rotate 180."
        )
    return advice
