"""Representations that a user brings."""

import json
import sys

import numpy as np
import pytest
import shapes
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import detector
from detector.cli import main
from detector.features import Equalize, make_representation, outside
from detector.io import model_file

MODULE = """
import numpy as np

class Profiles:
    def __init__(self, power=1):
        self.power = power

    def fit(self, windows, y=None):
        self.mean_, self.shape_ = windows.mean(keepdims=True).ravel(), windows.shape[1:3]
        return self

    def transform(self, windows):
        assert windows.shape[1:3] == self.shape_
        grey = np.abs(windows.reshape(*windows.shape[:3], -1).mean(3) - self.mean_) ** self.power / 255
        return np.hstack([grey.mean(1), grey.mean(2)])
"""
WINDOWS = np.random.default_rng(0).integers(0, 200, (80, 10, 10), np.uint8)
Y = np.repeat([1, -1], 40)
WINDOWS[Y > 0, 4:6] = 255


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that holds the user's module."""
    (tmp_path / "my_steps.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("my_steps", None)
    outside.registered.cache_clear()


def install(folder):
    (folder / "my_steps-1.dist-info").mkdir()
    (folder / "my_steps-1.dist-info/METADATA").write_text("Name: my-steps\nVersion: 1\n")
    entries = "profiles = my_steps:Profiles\nscaler = sklearn.preprocessing:StandardScaler\n"
    (folder / "my_steps-1.dist-info/entry_points.txt").write_text(f"[{outside.ENTRY_POINTS}]\n{entries}")
    sys.path.append(str(folder))
    outside.registered.cache_clear()


def test_a_scikit_learn_transformer_gets_grey_rows():
    features = make_representation("sklearn.decomposition:PCA:n_components=3").fit_transform(WINDOWS, Y)
    np.testing.assert_allclose(features, PCA(3).fit_transform(WINDOWS.reshape(80, -1) / 255), atol=1e-3)


def test_objects_are_compared_beside_specs_and_left_unfitted():
    own = PCA(2)
    choices = [
        "pixels",
        own,
        PCA(5),
        make_pipeline(Equalize(), StandardScaler()),
        FunctionTransformer(np.sqrt),
    ]
    comparison = detector.compare(
        (WINDOWS, Y), features=choices, classifier="svm:C=1", kernel="linear", jobs=1
    )
    sizes = {result.run.setup.features: result.run.decision.dimension for result in comparison.results}
    del sizes[comparison.default.features]
    assert sizes == {
        "pixels": 100,
        "PCA": 2,
        "PCA (2)": 5,
        "equalize+StandardScaler": 100,
        "FunctionTransformer": 100,
    }
    assert comparison.train_options()["features"] is own and not hasattr(own, "components_")
    assert "fewest features" in comparison.tie_break()
    assert outside.ENTRY_POINTS in comparison.notices[-1]


def test_the_command_finds_a_class_in_the_working_folder(folder):
    np.savez("crops.npz", images=WINDOWS, labels=Y)
    with pytest.raises(SystemExit) as stop:
        main(["compare", "crops.npz", "--report", "report", "--features", "my_steps:Profiles:power=2"])
    runs = json.loads((folder / "report/metrics.json").read_text())["runs"]
    (run,) = (run for run in runs if not run["features"].startswith("patches"))
    assert stop.value.code == 0 and run["feature_count"] == 20 and run["auc"]["value"] == 1
    assert "It made no mistake" in (folder / "report/index.html").read_text("utf-8")


def test_a_registered_class_is_saved_by_name_alone(folder, quick_training):
    sys.path.append(str(folder))
    with pytest.raises(detector.DetectorError, match='profiles = "my_steps:Profiles"'):
        detector.train("never read", features="my_steps:Profiles")
    install(folder)
    model = detector.train(shapes.scenes(6), features="my_steps:Profiles+scaler", window=(12, 12), jobs=1)
    model.save("model")
    assert (
        b"my_steps" not in (folder / "model").read_bytes()
        and b"sklearn" not in (folder / "model").read_bytes()
    )
    image = shapes.scene(99)[0]
    np.testing.assert_allclose(detector.load("model").detect(image, 0).scores, model.detect(image, 0).scores)

    record = model_file.read_record(folder / "model")
    record["components"][0]["stages"][0]["reader"]["representation"]["steps"][0]["name"] = "my_steps:Profiles"
    (folder / "edited").write_bytes(model_file.encode(record))
    with pytest.raises(detector.DetectorError, match="edited needs the representation 'my_steps:Profiles'"):
        detector.load("edited")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("no_such_module:Step", "Cannot import no_such_module:Step"),
        ("fractions:Fraction", "has fit and transform"),
        ("sklearn.decomposition:PCA:size=3", "cannot be made with these settings"),
        ("pca:components", "as setting=value"),
        (7, "7 is neither"),
        (PCA(500), "PCA failed in fit.*n_components=500"),
        (FunctionTransformer(lambda rows: rows * np.nan), "NaN"),
    ],
)
def test_a_bad_representation_is_explained(features, message):
    with pytest.raises(detector.DetectorError, match=message):
        detector.compare((WINDOWS, Y), features=features, jobs=1)
