"""Whatever is done to a label file, the outcome is a sound data set or a DetectorError."""

import json
import os
import random
import re

import numpy as np
import pytest
from label_samples import WRITERS

from detector import DetectorError
from detector.evaluation.summary import summarize
from detector.io.labels.reading import read_dataset

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 90))
ODD_NUMBERS = ["nan", "-inf", "1e999", "1e-320", "-7", "0", "9" * 5000, "1,5", "²", "null", ""]
ODD_WORDS = [*ODD_NUMBERS, "\0", "..", "/", "a\\b", "x" * 300, '"', "\n", "<", "[]", "{}", "&#0;", "*a", "~"]
ODD_COLLECTIONS = [[], [[]], [1, 2], [None] * 4, {}, {"x": {}}]
ODD_VALUES = [None, True, -1, 0, 1e300, float("nan"), "", "\ud800", "a\0b", *ODD_COLLECTIONS]


def change_bytes(content, rng):
    start = rng.randrange(len(content))
    end = start + rng.choice([0, 1, 4, 30, len(content)])
    return content[:start] + rng.choice([b"", rng.randbytes(3), content[start:end] * 2]) + content[end:]


def change_words(content, rng):
    pieces = re.split(r"([\w.]+)", content.decode())
    for _ in range(rng.randint(1, 3)):
        pieces[rng.randrange(1, len(pieces), 2)] = rng.choice([*ODD_WORDS, *pieces[1::2][:10]])
    return "".join(pieces).encode()


def change_values(content, rng):
    holder = [json.loads(content)]
    places, pending = [], [holder]
    while pending:
        node = pending.pop()
        keys = list(node) if isinstance(node, dict) else range(len(node))
        places += [(node, key) for key in keys]
        pending += [node[key] for key in keys if isinstance(node[key], dict | list)]
    for node, key in rng.sample(places, 2):
        node[key] = rng.choice(ODD_VALUES)
    return json.dumps(holder[0]).encode()


def check(source):
    """Whether it could be read."""
    try:
        dataset = read_dataset(source)
    except DetectorError:
        return False
    for image in dataset.images:
        assert image.xyxy.shape == (len(image.labels), 4)
        assert np.isfinite(image.xyxy).all()
        assert (image.xyxy[:, 2:] > np.maximum(image.xyxy[:, :2], 0)).all()
        assert (image.xyxy[:, :2] < image.size).all()
        assert all(label.encode() for label in image.labels)
    json.dumps(summarize(dataset), allow_nan=False)
    return True


@pytest.mark.parametrize("writer", WRITERS)
def test_damaged_label_files(writer, tmp_path):
    rng, path = random.Random(0), writer(tmp_path / "set")
    content = path.read_bytes()
    changes = [change_bytes, change_words, *[change_values] * 2 * (path.suffix == ".json")]
    read = 0
    for _ in range(ROUNDS):
        path.write_bytes(rng.choice(changes)(content, rng))
        read += check(rng.choice([path, tmp_path / "set"]))
    assert read > ROUNDS / 10  # so the damage reaches further than the parser


def test_damaged_npz_files(tmp_path):
    rng, path = random.Random(0), tmp_path / "crops.npz"
    np.savez(path, images=np.ones((2, 3, 3)), labels=[1, -1])
    content = path.read_bytes()
    outcomes = set()
    for _ in range(ROUNDS):
        path.write_bytes(change_bytes(content, rng))
        outcomes.add(check(path))
    assert outcomes == {True, False}
