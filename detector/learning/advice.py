"""What the trainer tells the user to try next."""

WEAK_AP = 0.8
FEW_HELD_OUT = 15


def advise(label: str, objects: int, figures: dict[str, float] | None, has_network: bool) -> list[str]:
    if figures is None:
        return [
            f"{label}: too few images to hold any out, so its accuracy is unmeasured and its scores are only "
            "roughly calibrated. Label at least 8 images that show it, not all of one scene."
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
            remedies.append(
                "if its scenes are cluttered, train with --map large, which is much slower to run"
            )
        advice.append(f"{label}: the held-out AP is weak. To raise it, {'; '.join(remedies)}.")
    return advice


def lack_of_backgrounds(label: str) -> str:
    return (
        f"{label}: the data shows little or nothing without it, so built-in backgrounds served as negatives. "
        "A few dozen photos of the places where you will search, given with --backgrounds, "
        "will cut false alarms."
    )


def on_turns(gain: float) -> str:
    return (
        f"Turning the images raised the held-out AP by {gain:.2f}. If your objects have no upright, as when "
        "they are seen from above, train with --rotate 180."
    )


def on_fast_model(fast: float, large: float) -> str:
    return (
        f"The large model reached a held-out AP of {large:.2f} on these classes, and the usual fast model "
        f"{fast:.2f}, so this is the fast model."
    )


def on_start(model: str, labels: list[str]) -> str:
    return (
        f"{', '.join(labels)}: training started from what the shipped model {model} knows. "
        "To learn from your labels alone, train with --map learned."
    )


AGREEMENT = (
    "It learned from model-labelled photos, so its figures measure agreement with the model that labelled "
    "them, and are no accuracy. To measure that, label some other photos and run detector evaluate."
)
ONE_SCENE = (
    "Most of the images show nearly the same picture, so the held-out figures hold only for more images of "
    "that scene. To find the objects elsewhere, label images of other scenes too."
)
