"""Components as JSON values, for people to read."""

from typing import Any

from detector.features.learned import NetworkMap
from detector.scanning.component import Component
from detector.scanning.joint.component import JointComponent
from detector.scanning.stage import UNLIMITED


def describe(component: Component | JointComponent) -> list[dict[str, Any]]:
    """An entry for each class."""
    sizes = component.sizes
    limits = {
        "min_size": round(sizes.low),
        "max_size": None if sizes.high >= UNLIMITED else round(sizes.high),
    }
    if isinstance(component, Component):
        return [
            {
                "label": component.label,
                "threshold": round(component.threshold, 3),
                **limits,
                **_parts(component),
            }
        ]
    parts = limits | _joint_parts(component)
    return [
        {"label": kind.label, "threshold": round(kind.threshold, 3), **parts} for kind in component.classes
    ]


def _joint_parts(component: JointComponent) -> dict[str, Any]:
    window, grid = 3 if component.proposer.spacing else 1, component.pooling.grid
    networks = [part for part in component.maps if isinstance(part, NetworkMap)]
    return {
        "sizes_relative_to": round(component.sizes.side) if component.sizes.relative else None,
        "map": "+".join(part.name for part in component.maps),
        "templates": [f"{window}x{window}"],
        "stages": [
            {"window": f"{grid}x{grid}", "features": "pooled", "classifier": component.decisions.name}
        ],
        "networks": [{"source": part.source, "licence": part.licence} for part in networks],
    }


def _parts(component: Component) -> dict[str, Any]:
    def size(part: Any) -> str:
        return f"{part.window.object_width:.0f}x{part.window.object_height:.0f}"

    steps = [step for stage in component.stages for step in stage.representation.steps]
    origins = [step.origin() for step in steps if hasattr(step, "origin")]
    return {
        "map": str(component.templates[0].feature_map),
        "templates": [size(template) for template in component.templates],
        "stages": [
            {
                "window": size(stage),
                "features": "+".join(step.name for step in stage.representation.steps),
                "classifier": stage.decision.name,
            }
            for stage in component.stages
        ],
        "networks": list({origin["source"]: origin for origin in origins}.values()),
    }
