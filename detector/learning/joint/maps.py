"""The feature maps of joint training, from their SPECs."""

import functools
from collections.abc import Sequence

from detector.features.learned import CellGrid, GridMap, NetworkMap
from detector.features.network.representation import Network
from detector.features.registry import make_representation
from detector.io import model_file


@functools.cache
def learned_map() -> NetworkMap:
    """The general map; see models/general-map.md."""
    record = model_file.read_record(model_file.shipped_path("general-map"))
    return NetworkMap.from_record(record["map"])


def make_maps(specs: Sequence[str]) -> list[GridMap] | None:
    """None if one is a network that cannot be run on whole images."""
    maps = [_make_map(spec) for spec in specs]
    return None if None in maps else [part for part in maps if part is not None]


def _make_map(spec: str) -> GridMap | None:
    if spec in ("learned", "cells"):
        return learned_map() if spec == "learned" else CellGrid()
    (network,) = make_representation(spec).steps
    assert isinstance(network, Network)
    return network.dense_map()
