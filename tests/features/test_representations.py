"""What holds for every representation, and the simple ones' definitions."""

import copy

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.stats import norm
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from detector import DetectorError
from detector.features import Equalize, Haar, LocalBinaryPatterns, Pixels, Sigmoid, make_representation
from detector.features.columns import Columns
from detector.features.registry import Chain

PLAIN = ["pixels", "pca", "haar", "wavelet", "fisher", "fisher-mixture", "lbp"]
SPECS = [*PLAIN, "equalize+pca", "sigmoid+fisher", "haar+sigmoid", "lbp+pca:components=5"]
WINDOWS = np.random.default_rng(0).integers(0, 256, (90, 16, 12, 3), np.uint8)
Y = np.resize([1, -1], 90)


@pytest.mark.parametrize("spec", SPECS)
def test_a_window_has_the_same_features_alone_in_a_batch_and_after_saving(spec):
    representation = make_representation(spec)
    vectors = representation.fit_transform(WINDOWS, Y)
    assert vectors.dtype == np.float32 and vectors.ndim == 2
    restored = Chain.from_record(representation.to_record())
    np.testing.assert_allclose(restored.transform(WINDOWS), vectors, atol=1e-6)
    np.testing.assert_allclose(restored.transform(WINDOWS[7:8]), vectors[7:8], rtol=1e-3, atol=1e-4)
    assert restored.transform(WINDOWS[:0]).shape == (0, vectors.shape[1])


@pytest.mark.parametrize("spec", SPECS)
def test_grey_windows_stored_as_colour_have_the_same_features(spec):
    grey = WINDOWS[..., 0]
    representation = make_representation(spec).fit(grey, Y)
    as_colour = representation.transform(np.repeat(grey[..., None], 3, axis=3))
    np.testing.assert_allclose(as_colour, representation.transform(grey), atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", SPECS)
def test_flat_windows_give_finite_features(spec):
    flat = np.zeros_like(WINDOWS)
    flat[Y < 0] = 255
    assert np.isfinite(make_representation(spec).fit(WINDOWS, Y).transform(flat)).all()
    assert np.isfinite(make_representation(spec).fit(flat, Y).transform(np.vstack([flat, WINDOWS]))).all()


@pytest.mark.parametrize("spec", SPECS)
def test_damaged_learned_arrays_are_refused(spec):
    chain = make_representation(spec).fit(WINDOWS, Y)
    chain.steps.append(Columns.of([0, 1]))
    record = chain.to_record()
    for place, step in enumerate(record["steps"]):
        for key, array in step["learned"].items():
            for damaged in (array[None], array[:0], np.full(array.shape, np.nan), "text"):
                broken = copy.deepcopy(record)
                broken["steps"][place]["learned"][key] = damaged
                with pytest.raises(DetectorError):
                    Chain.from_record(broken).transform(WINDOWS)


@pytest.mark.parametrize("layout", [(16, 12, 16), (16, 12, 3), (16, 12, 0), (-16, 12, 4), (160, 120, 4)])
def test_wavelets_that_would_read_outside_their_window_are_refused(layout):
    record = Haar().fit(WINDOWS).to_record()
    record["learned"]["layout"] = np.array(layout)
    with pytest.raises(DetectorError):
        Haar.from_record(record)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sift", "choose from .*pixels, pca, haar"),
        ("pca:size=3", "its settings are: components, rescale"),
        ("pca:components=46", "45 positives of 192 values; choose a whole number from 1 to 45"),
        ("pca:components=2.5", "whole number"),
        ("pca:rescale=maybe", "true or false"),
        ("fisher:components=45", "from 1 to 44"),
        ("fisher-mixture:gaussians=50", "from 1 to 45"),
        ("haar:support=6", "choose from 2, 4, 8"),
        ("wavelet:family=db99", "choose from .*db2"),
        ("lbp:radius=6", "from 1 to 5"),
        ("sigmoid:scale=0+pixels", "from 0.001 to 1000"),
        ("haar+equalize", "put it before"),
        ("pixels+columns", "--select"),
    ],
)
def test_bad_specs_say_what_is_possible(spec, message):
    with pytest.raises(DetectorError, match=message):
        make_representation(spec).fit_transform(WINDOWS, Y)


def test_representations_work_in_a_scikit_learn_pipeline():
    striped = WINDOWS // 2
    striped[Y > 0, :, ::4] += 127
    pipeline = clone(make_pipeline(Equalize(), Haar(), SVC())).set_params(haar__support=2)
    assert pipeline.fit(striped[:60], Y[:60]).score(striped[60:], Y[60:]) == 1


def test_pixels_are_pillows_grey_over_255():
    expected = [np.ravel(Image.fromarray(window).convert("L")) / 255 for window in WINDOWS]
    np.testing.assert_allclose(Pixels().transform(WINDOWS), expected, atol=1e-7)
    np.testing.assert_allclose(Pixels().transform(WINDOWS / 255), expected, atol=1e-7)


@pytest.mark.parametrize(("low", "high"), [(0, 256), (100, 110), (254, 256), (7, 8)])
def test_equalization_matches_opencv(low, high):
    windows = np.random.default_rng(1).integers(low, high, (50, 19, 19), np.uint8)
    difference = Equalize().transform(windows).astype(int) - [cv2.equalizeHist(w) for w in windows]
    assert np.abs(difference).max() <= 1  # exact halves round up here, and to even there
    assert np.mean(difference != 0) < 0.02


def test_the_sigmoid_spreads_normal_features_evenly():
    vectors = np.random.default_rng(2).normal([3, -40], [0.1, 9], (20_000, 2))
    expected = norm.cdf(vectors, [3, -40], [0.1, 9])
    np.testing.assert_allclose(Sigmoid().fit_transform(vectors), expected, atol=0.02)


def test_the_sigmoid_of_a_window_ignores_brightness_and_contrast():
    dim = WINDOWS[..., 0] // 4
    difference = Sigmoid().transform(dim).astype(int) - Sigmoid().transform(3 * dim + 50)
    assert np.abs(difference).max() <= 1


def test_binary_patterns_of_a_ramp_fill_one_bin_in_each_cell():
    ramp = (3 * np.arange(14)[:, None] + 11 * np.arange(14)).astype(np.uint8)
    cells = LocalBinaryPatterns(cell=6).transform(np.array([ramp, ramp[::-1]])).reshape(2, 4, 59)
    np.testing.assert_array_equal(cells.max(2), 1)
    assert len(set(cells[0].argmax(1))) == 1 and cells[0].argmax() != cells[1].argmax()


def test_columns_keeps_the_chosen_features_and_refuses_others():
    vectors = np.arange(12).reshape(3, 4)
    np.testing.assert_array_equal(Columns.of([3, 0]).transform(vectors), vectors[:, [3, 0]])
    with pytest.raises(DetectorError, match="only 4"):
        Columns.of([4]).transform(vectors)
