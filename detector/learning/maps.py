"""The feature maps of whole images, from their SPECs."""

import functools
import os

from detector.base.records import require
from detector.base.specs import parse_chain, split_chain
from detector.features.learned import LARGEST_STRIDE, CellGrid, GridMap, NetworkMap, strides_of, unit_of
from detector.features.network.representation import load_map, names_a_network
from detector.features.registry import Features, make_representation
from detector.io import model_file


@functools.cache
def learned_map() -> NetworkMap:
    """The general map; see models/general-map.md."""
    record = model_file.read_record(model_file.shipped_path("general-map"))
    return NetworkMap.from_record(record["map"])


def make_maps(spec: str) -> tuple[GridMap, ...]:
    """None of them, if the SPEC is for templates."""
    parts = [spec] if os.path.exists(spec) else [part.strip() for part in split_chain(spec)]  # noqa: PTH110
    names = sorted({part.lower() for part in parts if not names_a_network(part)}, reverse=True)
    networks = [part for part in dict.fromkeys(parts) if names_a_network(part)]
    if not set(names) <= {"learned", "cells"} or not (networks or "learned" in names):
        return ()
    own = (learned_map() if name == "learned" else CellGrid() for name in names)
    maps = (*own, *map(load_map, networks))
    require(
        unit_of(strides_of(maps)) <= LARGEST_STRIDE,
        f"The strides {strides_of(maps)} of {spec} cannot be joined.",
    )
    return maps


def joined_network(features: Features | None) -> NetworkMap | None:
    """The map that `--features network` stands for, if that network can be run on whole images."""
    if not (isinstance(features, str) and features.strip().lower().startswith("network")):
        return None  # module:Class is no SPEC, so it is not parsed
    first, *others = parse_chain(features)
    if first.name != "network" or others or {"size", "grid"} & set(first.settings):
        return None
    return make_representation(features).steps[0].dense_map()  # type: ignore[attr-defined]
