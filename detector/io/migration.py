"""The components of format versions 1 and 2, rewritten as today's. No other code knows of those versions."""

from typing import Any

from detector.base.records import Record

_UNLIMITED = 1e9
_CELLS = {"name": "cells", "settings": {}}
_REAL_FIELDS = {"sizes", "scales", "object_width", "object_height", "carry", "centre_weight", "nesting"}
_ANY_SIZE = {
    **{"relative": False, "side": 1.0, "smallest_side": 0.0, "largest_side": 0.0},
    **{"low_share": 1.0, "high_share": 0.0, "floor": _UNLIMITED},
}


def migrated(component: Record) -> Record:
    if "suppression" in component:
        return component
    return _from_joint(component) if "classes" in component else _from_cascade(component)


def as_fingerprinted(value: Any, is_real: bool = False) -> Any:
    """A stored record as every release has hashed it: some fields as floats, the usual map left out."""
    if isinstance(value, dict):
        return {
            key: as_fingerprinted(item, is_real or key in _REAL_FIELDS)
            for key, item in value.items()
            if (key, item) != ("map", _CELLS)
        }
    if isinstance(value, list):
        return [as_fingerprinted(item) for item in value]
    return float(value) if is_real and type(value) is int else value


def _from_cascade(old: Record) -> Record:
    """One class, with templates and stages on crops. Version 1 knew only gradient cells, and no reach."""
    templates = [{"map": _CELLS} | template for template in old["templates"]]
    stages = [
        {
            "reader": {"name": "crops", "reach": stage.get("reach", 0)}
            | _fields(stage, "window representation mirrored"),
            "distinct": 0.65,
        }
        | _fields(stage, "classifier refiner carry threshold gate")
        for stage in old["stages"]
    ]
    return {
        "classes": [
            _fields(old, "label calibration threshold rivals") | {"alone": old["exhaustive_calibration"]}
        ],
        "sizes": _ANY_SIZE | old["sizes"],
        "proposer": {"name": "templates", "templates": templates} | _fields(old, "levels_per_octave"),
        "stages": stages,
        "suppression": _fields(old, "overlap nesting") | {"exclusive": False},
    }


def _from_joint(old: Record) -> Record:
    """Several classes, with linear machines on a network's map and one pooled stage."""
    proposer = {
        "name": "cells",
        "machines": old["proposer"],
        "scorer_of": [kind["scorer"] for kind in old["classes"]],
        "threshold": old["proposer"]["threshold"],
    }
    stage = {
        "reader": {"name": "pooled", "columns": []} | old["pooling"],
        **{"carry": old["linear_share"], "threshold": -0.95, "gate": -_UNLIMITED, "distinct": 0.7},
    }
    return {
        "classes": [kind | {"rivals": []} for kind in old["classes"]],
        "sizes": _ANY_SIZE | old["sizes"],
        "proposer": proposer | _fields(old, "maps layers scales"),
        "stages": [stage | _fields(old, "classifier refiner")],
        "suppression": _fields(old, "overlap nesting exclusive"),
    }


def _fields(record: Record, names: str) -> Record:
    return {name: record[name] for name in names.split()}
