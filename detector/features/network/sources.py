"""Where a published network's files come from: the model hub, or a folder."""

import json
import os
import re
import sys
from contextlib import AbstractContextManager, redirect_stderr
from pathlib import Path
from typing import Any

import yaml

from detector.base.errors import DetectorError

WEIGHTS, CONFIG, PREPROCESSING, CARD = (
    "model.safetensors",
    "config.json",
    "preprocessor_config.json",
    "README.md",
)
UNKNOWN_LICENCE = "unknown"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def locate(model: str, revision: str | None = None) -> tuple[Path, str]:
    """The folder or the ONNX file, and a name for its source that reveals none of the user's paths."""
    path = Path(os.path.expanduser(model))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if os.path.exists(path):  # noqa: PTH110 (likewise for a name that is too long)
        return path, path.resolve().name
    if path.suffix.lower() == ".onnx" or not _HUB_NAME.fullmatch(model):
        raise DetectorError(
            f"There is no network {model}: give a hub name (OWNER/NAME), a folder or an ONNX file."
        )
    with own_progress_bar():
        folder = _from_hub(model, None if revision is None else str(revision))
    return folder, f"huggingface.co/{model} at {folder.name[:12]}"


def own_progress_bar() -> AbstractContextManager[Any]:
    """The hub's client draws a bar, which the command line's display would print line by line."""
    return redirect_stderr(getattr(sys.stderr, "rich_proxied_file", sys.stderr))


def hub_client(name: str) -> Any:
    try:
        import huggingface_hub
    except ImportError as error:
        raise DetectorError(
            f'Downloading {name} needs huggingface_hub; run: pip install ".[network]"'
        ) from error
    return huggingface_hub


def _from_hub(name: str, revision: str | None) -> Path:
    """Cached weights need no connection, even if another library fetched them without the small files."""
    hub = hub_client(name)

    def download(file: str) -> Path:
        return Path(hub.hf_hub_download(name, file, revision=revision))

    cached = None
    try:
        cached = hub.try_to_load_from_cache(name, WEIGHTS, revision=revision)
        if isinstance(cached, str) and all(Path(cached).with_name(file).exists() for file in (CONFIG, CARD)):
            return Path(cached).parent
        config = read_json(download(CONFIG))
    except Exception as error:  # the client's errors come from several libraries, and differ by release
        if isinstance(cached, str):
            return Path(cached).parent
        raise DetectorError(explain(f"{name} at {revision}" if revision else name, error, False)) from error
    architecture(config, name)  # before a download that may be large
    try:
        for optional in (CARD, *([] if "pretrained_cfg" in config else [PREPROCESSING])):
            try:
                download(optional)
            except Exception as error:
                if _status(error) != 404 and not isinstance(cached, str):
                    raise
        return Path(cached if isinstance(cached, str) else download(WEIGHTS)).parent
    except Exception as error:
        raise DetectorError(explain(name, error, started=True)) from error


def read_config(folder: Path, name: str) -> dict[str, Any]:
    """timm caches only the weights, and its models' names state their architecture."""
    if name.startswith("timm/") and not (folder / CONFIG).exists():
        return {"architecture": name.removeprefix("timm/").partition(".")[0]}
    return read_json(folder / CONFIG)


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, if the hub answered at all."""
    while error is not None:
        if status := getattr(getattr(error, "response", None), "status_code", None):
            return int(status)
        error = error.__cause__
    return None


def explain(name: str, error: Exception, started: bool, remedy: str = "use network:model=FOLDER") -> str:
    if _status(error) in (401, 403, 404) or (
        isinstance(error, ValueError) and not isinstance(error, OSError)
    ):
        if started:
            return f"The hub gives no {WEIGHTS} for {name}; choose another model, or export it to ONNX."
        return f"The model hub has no model {name} that is open to you; check the name, or run hf auth login."
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return f"Cannot store {name} in the hub's cache ({error.strerror}); set HF_HOME to another folder."
    if started:
        return f"The download of {name} was interrupted; check the connection and run the command again."
    return (
        f"Cannot reach the model hub to download {name}; "
        f"connect, or copy its files from another machine and {remedy}."
    )


def architecture(config: dict[str, Any], name: str) -> str:
    """Either resnet or dinov2. Variants whose weights look alike but are wired otherwise are refused."""
    kind = str(config.get("architecture") or config.get("model_type"))
    variants = ("downsample_in_first_stage", "downsample_in_bottleneck", "use_swiglu_ffn", "model_args")
    usual = config.get("hidden_act", "relu") == ("gelu" if kind == "dinov2" else "relu")
    if usual and not any(map(config.get, variants)) and re.fullmatch(r"dinov2|resnet\d*", kind):
        return kind if kind == "dinov2" else "resnet"
    raise DetectorError(
        f"{name} ({kind}) is not a plain ResNet or DINOv2; export it to ONNX and use network:model=FILE.onnx."
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise DetectorError(f"{path} is missing or is not a JSON object; copy it from the model's hub page.")
    return fields


def read_licence(folder: Path) -> str:
    """What the header of the model card says."""
    try:
        header = yaml.safe_load((folder / CARD).read_text("utf-8").split("---")[1])
        licence = header.get("license_name") or header["license"]
    except (OSError, ValueError, LookupError, AttributeError, yaml.YAMLError):
        return UNKNOWN_LICENCE
    return ", ".join(map(str, licence)) if isinstance(licence, list) else str(licence)
