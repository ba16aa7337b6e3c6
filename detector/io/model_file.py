"""The model file: arrays and one JSON document in a safetensors container. Nothing in it is run."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from detector.base.errors import DetectorError
from detector.base.records import Record, get, require

FORMAT_VERSION = 2
METADATA_KEY = "kernel-detector"
ARRAY_KEY = "$array"
LIMIT_VARIABLE = "DETECTOR_MAX_MODEL_MB"
DEFAULT_LIMIT_MB = 2048


def encode(record: Record, version: int | None = None) -> bytes:
    """The file's bytes. The same record always gives the same bytes."""
    arrays: dict[str, np.ndarray] = {}

    def stow(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        array = _halved_if_exact(np.array(value, order="C"))
        name = _name_of(array)
        arrays[name] = array
        return {ARRAY_KEY: name}

    document = json.dumps(
        {"version": version or FORMAT_VERSION, "model": record}, default=stow, allow_nan=False
    )
    return safetensors.numpy.save(arrays, {METADATA_KEY: document})


def read_record(path: Path) -> Record:
    """The record in a model file. Its arrays are intact; what they mean is for the caller to check."""
    _check_size(path)
    try:
        with safetensors.safe_open(path, "np") as file:
            text = (file.metadata() or {})[METADATA_KEY]
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise DetectorError(f"{path} is not a detector model, or it is cut short.") from error

    def unstow(fields: dict[str, Any]) -> Any:
        if ARRAY_KEY not in fields:
            return fields
        name = get(fields, ARRAY_KEY, str)
        require(name in arrays and _name_of(arrays[name]) == name, "an array is missing or was altered")
        return arrays[name].astype(np.float32) if arrays[name].dtype == np.float16 else arrays[name]

    try:
        document = json.loads(text, object_hook=unstow)
        version = get(document, "version", int)
        if version > FORMAT_VERSION:
            raise DetectorError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade kernel-detector."
            )
        require(version >= 1, f"there is no format version {version}")
        return get(document, "model", dict)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error


def shipped_path(name: str) -> Path:
    """The wheel holds the shipped files inside the package; a checkout holds them beside it."""
    package = Path(__file__).parents[1]
    folder = package / "shipped" if (package / "shipped").is_dir() else package.parent / "models"
    return folder / f"{name}.safetensors"


def damaged(path: Path, cause: Exception) -> DetectorError:
    return DetectorError(f"The model {path} is damaged: {str(cause).rstrip('.')}.")


def _check_size(path: Path) -> None:
    setting = os.environ.get(LIMIT_VARIABLE, str(DEFAULT_LIMIT_MB))
    if not setting.isdecimal():
        raise DetectorError(f"{LIMIT_VARIABLE} must be a whole number of megabytes, not {setting!r}.")
    try:
        with path.open("rb") as file:
            megabytes = file.seek(0, os.SEEK_END) / 2**20
    except OSError as error:
        raise DetectorError(f"Cannot read the model {path}: {error.strerror}.") from error
    if megabytes > int(setting):
        raise DetectorError(
            f"{path} is {megabytes:.0f} MB, over the limit of {setting} MB for a model; "
            f"{LIMIT_VARIABLE} raises it."
        )


def _halved_if_exact(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        halved = array.astype(np.float16)
    return halved if np.array_equal(halved, array) else array


def _name_of(array: np.ndarray) -> str:
    """An array is named by its content, which stores repeats once and reveals damage."""
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(array.tobytes())
    return digest.hexdigest()[:16]
