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
from detector.io.migration import as_fingerprinted

FORMAT_VERSION = 3
METADATA_KEY = "kernel-detector"
ARRAY_KEY = "$array"
LIMIT_VARIABLE = "DETECTOR_MAX_MODEL_MB"
DEFAULT_LIMIT_MB = 2048


def encode(record: Record, version: int | None = None, sharing: str | None = None) -> bytes:
    """The file's bytes. The same record always gives the same bytes.

    Args:
        sharing: the name of a shipped file, whose arrays this one then leaves out. Only for shipped models.
    """
    arrays: dict[str, np.ndarray] = {}

    def stow(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        array = _halved_if_exact(np.array(value, order="C"))
        name = _name_of(array)
        arrays[name] = array
        return {ARRAY_KEY: name}

    document = {
        "version": version or FORMAT_VERSION,
        "model": record,
        **({"sharing": sharing} if sharing else {}),
    }
    metadata = {METADATA_KEY: json.dumps(document, default=stow, allow_nan=False)}
    shared = _open(shipped_path(sharing))[1] if sharing else {}
    return safetensors.numpy.save({name: arrays[name] for name in arrays if name not in shared}, metadata)


def fingerprint(components: list[Record]) -> str:
    return hashlib.sha256(encode({"components": as_fingerprinted(components)}, version=1)).hexdigest()[:16]


def read_record(path: Path) -> Record:
    """The record in a model file, as it was stored.

    Its arrays are intact; what they mean is for the caller to check.
    """
    _check_size(path)
    text, arrays = _open(path)

    def unstow(fields: dict[str, Any]) -> Any:
        if ARRAY_KEY not in fields:
            return fields
        name = get(fields, ARRAY_KEY, str)
        if sharing and name not in arrays:
            raise DetectorError(
                f"{path} is a copy of another release's shipped model, without that release's feature map. "
                'Save it whole in that release: detector.load("NAME").save("FILE").'
            )
        require(name in arrays and _name_of(arrays[name]) == name, "an array is missing or was altered")
        return arrays[name].astype(np.float32) if arrays[name].dtype == np.float16 else arrays[name]

    try:
        document = json.loads(text)
        version, sharing = get(document, "version", int), document.get("sharing")
        if version > FORMAT_VERSION:
            raise DetectorError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade kernel-detector."
            )
        require(version >= 1, f"there is no format version {version}")
        if sharing and (shared := shipped_path(Path(str(sharing)).name)).is_file():
            arrays |= _open(shared)[1]
        return get(json.loads(text, object_hook=unstow), "model", dict)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error


def is_model(path: Path) -> bool:
    """Whether some release wrote it. Only its header is read."""
    try:
        with safetensors.safe_open(path, "np") as file:
            return "components" in json.loads((file.metadata() or {})[METADATA_KEY])["model"]
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError):
        return False


def _open(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    try:
        with safetensors.safe_open(path, "np") as file:
            text, names = (file.metadata() or {})[METADATA_KEY], file.keys()
            return text, {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise DetectorError(f"{path} is not a detector model, or it is cut short.") from error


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
