"""The large model, which finds things by name: its weights, and what it makes of texts and photos."""

import contextlib
import hashlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from detector.base.errors import DetectorError
from detector.base.records import Record, get, get_int
from detector.features.network import owlvit, sources
from detector.features.network.runtime import Runtime, trial

HUB_NAME, REVISION = "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
SHA256 = "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b"
VOCABULARY, MERGES = "vocab.json", "merges.txt"
FILES = (sources.CONFIG, VOCABULARY, MERGES, sources.WEIGHTS)
FOLDER_VARIABLE = "DETECTOR_LARGE_MODEL"
TEXTS_AT_ONCE = 64

_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
_lock = threading.Lock()


@dataclass(frozen=True)
class LargeModel:
    """What a model file says of it. The weights are opened on first use, once in a process.

    Attributes:
        patch, side: it sees up to `side` by `side` patches at once, each so many pixels wide.
        values: how many a token has.
    """

    source: str
    revision: str
    sha256: str
    patch: int
    side: int
    values: int

    @classmethod
    def installed(cls) -> Self:
        """That in the folder which FOLDER_VARIABLE names, or else the hub's."""
        folder = _folder()
        sha256, config = _hash(folder), sources.read_json(folder / sources.CONFIG)
        origin = (HUB_NAME, REVISION) if sha256 == SHA256 else (folder.resolve().name, "")
        with _blamed_on(folder):
            vision, values = config["vision_config"], owlvit.FEATURES + config["projection_dim"]
            patch = vision["patch_size"]
            return cls(*origin, sha256, patch, vision["image_size"] // patch, values + vision["hidden_size"])

    def tokens(self, pixels: np.ndarray) -> np.ndarray:
        """A (rows, columns, values) float16 grid, for RGB pixels of whole patches."""
        with _lock:
            runtime = _image_runtime(self._weights_folder(), self.patch)
        (rows,) = runtime.run(pixels.astype(np.float32))
        return rows.reshape(len(pixels) // self.patch, -1, self.values).astype(np.float16)

    def embed(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A unit vector for each text, and whether the text was too long and was cut."""
        folder = self._weights_folder()
        with _blamed_on(folder):
            weights, config = _read(folder, "text")
            graph = owlvit.text_tower(weights, config)
            table = weights[f"{owlvit.TEXT}.embeddings.token_embedding.weight"]
            tokenizer = _tokenizer(folder, config["max_position_embeddings"])
            encodings = list(map(tokenizer.encode, texts))  # a batch would start threads before a fork
        pieces, vectors = np.array([encoding.ids for encoding in encodings]), []
        for start in range(0, len(pieces), TEXTS_AT_ONCE):
            batch = pieces[start : start + TEXTS_AT_ONCE]
            meanings = trial(graph, table[batch], [graph.output])[graph.output]
            vectors += list(meanings[np.arange(len(batch)), batch.argmax(1)])  # the end has the highest id
        cut = np.array([bool(encoding.overflowing) for encoding in encodings])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), cut

    def origin(self) -> Record:
        if self.sha256 == SHA256:
            return {"source": f"huggingface.co/{HUB_NAME} at {REVISION[:12]}", "licence": "apache-2.0"}
        return {"source": self.source, "licence": sources.UNKNOWN_LICENCE}

    def _weights_folder(self) -> Path:
        if (os.environ.get(FOLDER_VARIABLE) or self.sha256 == SHA256) and _hash(_folder()) == self.sha256:
            return _folder()
        raise DetectorError(
            f"The model was made with the weights of {self.source}, of SHA-256 {self.sha256}, and others "
            f"would give wrong results; set {FOLDER_VARIABLE} to a folder that has those."
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        source, revision, sha256 = (get(record, key, str) for key in ("source", "revision", "sha256"))
        patch, side = (get_int(record, key, 4, 64) for key in ("patch", "side"))
        return cls(source, revision, sha256, patch, side, get_int(record, "values", 8, 8192))


def _folder() -> Path:
    given = os.environ.get(FOLDER_VARIABLE)
    return Path(given) if given else _from_hub()


@cache
def _from_hub() -> Path:
    hub = sources.hub_client(HUB_NAME)
    held = [hub.try_to_load_from_cache(HUB_NAME, file, revision=REVISION) for file in FILES]
    if all(isinstance(path, str) for path in held):
        return Path(held[0]).parent
    paths = list[str]()
    try:
        for file in FILES:
            if file == sources.WEIGHTS and not isinstance(held[-1], str):
                notice = f"Downloading {HUB_NAME} (613 MB, Apache 2.0) to {hub.constants.HF_HUB_CACHE}, once."
                print(notice, file=sys.stderr, flush=True)
            with sources.own_progress_bar():
                paths.append(hub.hf_hub_download(HUB_NAME, file, revision=REVISION))
    except Exception as error:  # the client's errors come from several libraries, and differ by release
        remedy = f"set {FOLDER_VARIABLE} to their folder ({', '.join(FILES)}; 613 MB)"
        raise DetectorError(sources.explain(HUB_NAME, error, bool(paths), remedy)) from error
    return Path(paths[0]).parent


@cache
def _hash(folder: Path) -> str:
    if missing := [file for file in FILES if not (folder / file).is_file()]:
        raise DetectorError(f"{folder} lacks {', '.join(missing)}; copy them from huggingface.co/{HUB_NAME}.")
    with _blamed_on(folder), (folder / sources.WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _image_runtime(folder: Path, patch: int) -> Runtime:
    with _blamed_on(folder):
        graph = owlvit.image_tower(*_read(folder, "vision"), exact=False)
    return Runtime(graph, np.zeros((patch, patch, 3), np.float32))


def _read(folder: Path, tower: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights, less the other tower's, and the tower's settings."""
    other = owlvit.VISION if tower == "text" else owlvit.TEXT
    with safetensors.safe_open(folder / sources.WEIGHTS, "numpy") as file:
        weights = {name: file.get_tensor(name) for name in file.keys() if not name.startswith(other)}  # noqa: SIM118
    return weights, sources.read_json(folder / sources.CONFIG)[f"{tower}_config"]


def _tokenizer(folder: Path, length: int) -> Any:
    """CLIP's."""
    try:
        from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
    except ImportError as error:
        raise DetectorError(
            'Finding things by name needs tokenizers; run: pip install ".[network]"'
        ) from error
    files = (str(folder / file) for file in (VOCABULARY, MERGES))
    tokenizer = Tokenizer(models.BPE.from_file(*files, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [words, pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    ends: Any = [(piece, tokenizer.token_to_id(piece)) for piece in ("<|endoftext|>", "<|startoftext|>")]
    tokenizer.post_processor = processors.BertProcessing(*ends)
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    return tokenizer


@contextlib.contextmanager
def _blamed_on(folder: Path) -> Iterator[None]:
    try:
        yield
    except DetectorError:
        raise
    except Exception as error:  # tokenizers raises no narrower class
        raise DetectorError(
            f"The files in {folder} are cut short, or are not OWL-ViT's; delete them and download them again."
        ) from error
