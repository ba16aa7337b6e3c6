import dataclasses

import numpy as np
import pytest
import skimage.data

from detector.features.cells import CHANNELS, cell_maps, pixels_for
from detector.features.maps import GradientCells, make_map
from detector.scanning.proposers import Search, templates
from detector.scanning.proposers.filters import Template
from detector.scanning.proposers.templates import Templates, level_steps
from detector.scanning.window import Window
from detector.scanning.zooms import Zoomer


def random_template(rows=6, columns=5, seed=0, refine=True):
    filters = np.random.default_rng(seed).normal(0, 0.2, (5, rows, columns, CHANNELS)).astype(np.float32)
    filters[1:] *= 0.05 * refine
    window = Window(pixels_for(columns), pixels_for(rows), 4 * columns - 6.5, 4 * rows - 5.0)
    return Template(window, filters, np.array([0.3, 0, 0, 0, 0], np.float32), threshold=-1e9)


def search_for(template, low, high, levels_per_octave):
    return Search(Templates((template,), levels_per_octave), low, high)


def scan(image, searches):
    return [np.hstack([found.boxes, found.scores]) for _, _, found in Templates.propose(image, searches)]


@pytest.fixture(scope="module")
def image():
    return Zoomer(skimage.data.astronaut()[30:231, 100:363])


@pytest.mark.parametrize("shape", [(6, 5), (9, 8), (11, 31)])
def test_scores_equal_a_plain_sliding_dot_product(shape):
    template = random_template()
    cells = np.random.default_rng(1).random((*shape, CHANNELS), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(cells, (6, 5), axis=(0, 1))
    expected = np.einsum("yxcij,ijc->yx", windows, template.filters[0]) + 0.3
    np.testing.assert_allclose(template.scores(cells), expected, atol=1e-4)


def test_a_training_crop_scores_as_the_scanned_window_does(image):
    template = random_template(refine=False)
    (found,) = scan(image, [search_for(template, 12, 200, 4)])
    assert len(np.unique(np.round(found[:, 3] - found[:, 1], 3))) > 12  # enlarged and reduced levels
    features = cell_maps(template.window.crops(image.pyramid, found[:, :4]))
    scores = features.reshape(len(found), -1) @ template.filters[0].ravel() + 0.3
    # A pixel that falls exactly between two values may round either way.
    assert np.abs(scores - found[:, 4]).max() < 0.1
    assert np.median(np.abs(scores - found[:, 4])) < 1e-4


def test_tiles_give_the_candidates_of_one_piece(image, monkeypatch):
    searches = [search_for(random_template(), 19, 90, 3), search_for(random_template(9, 4, 1), 25, 200, 3)]
    whole = scan(image, searches)
    monkeypatch.setattr(templates, "TILE", 7)
    for tiled, expected in zip(scan(image, searches), whole, strict=True):
        assert len(expected) > 50
        np.testing.assert_allclose(
            tiled[np.argsort(tiled[:, 4])], expected[np.argsort(expected[:, 4])], atol=1e-9
        )


def test_sharing_the_pyramid_changes_nothing(image):
    first, second = (
        search_for(random_template(), 19, 90, 4),
        search_for(random_template(12, 4, 1), 40, 200, 2),
    )
    together = scan(image, [first, second])
    for search, shared in zip((first, second), together, strict=True):
        np.testing.assert_allclose(scan(image, [search])[0], shared, atol=1e-9)


def test_the_threshold_only_filters(image):
    template = random_template()
    (every,) = scan(image, [search_for(template, 19, 90, 3)])
    threshold = float(np.median(every[:, 4]))
    (passed,) = scan(image, [search_for(dataclasses.replace(template, threshold=threshold), 19, 90, 3)])
    np.testing.assert_array_equal(passed, every[every[:, 4] > threshold])


def test_size_limits_skip_levels():
    window = random_template().window
    heights = np.array(level_steps(window, 60, 130, 4, 1000, 1000)) * window.object_height
    assert 60 / 2**0.125 < heights[0] < 60 * 2**0.25
    assert 130 / 2**0.25 < heights[-1] < 130 * 2**0.25
    assert level_steps(window, 60, 130, 4, 20, 20) == []


@pytest.mark.parametrize("spec", ["grey", "haar", "haar:support=32"])
def test_on_any_map_tiles_and_crops_score_as_the_whole_level_does(image, monkeypatch, spec):
    feature_map, random = make_map(spec), np.random.default_rng(0)
    filters = np.zeros((5, 9, 7, feature_map.channels), np.float32)
    filters[0] = random.normal(0, 0.2, filters.shape[1:]) * (random.random(filters.shape[1:]) < 0.3)
    window = Window(feature_map.pixels_for(7), feature_map.pixels_for(9), 20, 24)
    template = Template(window, filters, np.zeros(5, np.float32), -1e9, feature_map)
    (found,) = scan(image, [search_for(template, 24, 50, 2)])
    scores = (
        feature_map.grids(window.crops(image.pyramid, found[:, :4])).reshape(len(found), -1)
        @ filters[0].ravel()
    )
    assert len(found) > 100 and np.median(np.abs(scores - found[:, 4])) < 1e-4
    monkeypatch.setattr(templates, "TILE", 23)
    (tiled,) = scan(image, [search_for(template, 24, 50, 2)])
    np.testing.assert_allclose(np.sort(tiled[:, 4]), np.sort(found[:, 4]), atol=1e-5)


def test_templates_of_one_map_share_it(image, monkeypatch):
    calls, grids = [], GradientCells.grids
    monkeypatch.setattr(GradientCells, "grids", lambda self, pixels: calls.append(1) or grids(self, pixels))
    scan(image, [search_for(random_template(seed=seed), 38, 38, 1) for seed in range(3)])
    assert len(calls) == 1
