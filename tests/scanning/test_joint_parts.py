import numpy as np
import pytest
import scipy.ndimage

from detector.features.layers import interpolate
from detector.scanning.detections import Detections
from detector.scanning.joint import scales
from detector.scanning.joint.proposer import Proposer, windows
from detector.scanning.turns import scan_turns

RANDOM = np.random.default_rng(0)
LAYER = RANDOM.normal(size=(7, 9, 4)).astype(np.float32)


@pytest.mark.parametrize("spacing", [0, 1, 3, 8])
def test_the_dense_scores_are_those_of_each_window(spacing):
    weights = RANDOM.normal(size=(37 if spacing else 5, 2)).astype(np.float32)
    expected = windows(LAYER, np.argwhere(np.ones((7, 9))), spacing) @ weights[:-1] + weights[-1]
    scores = Proposer(spacing, weights, weights, 0).scores(LAYER)
    np.testing.assert_allclose(scores.reshape(2, -1).T, expected, atol=1e-5)


def test_interpolation_agrees_with_scipy():
    points = RANDOM.uniform(-2, 11, (50, 2))
    expected = scipy.ndimage.map_coordinates(LAYER[..., 2], points[:, ::-1].T - 0.5, order=1, mode="nearest")
    np.testing.assert_allclose(interpolate(LAYER, points)[:, 2], expected, atol=1e-5)


@pytest.mark.parametrize("factor", [0.11, 0.3, 0.75, 1.6])
def test_a_tile_knows_where_its_pixels_came_from(factor, monkeypatch):
    monkeypatch.setattr(scales, "TILE", 100)
    monkeypatch.setattr(scales, "TILE_MARGIN", 40)
    image, centre = np.zeros((401, 533, 3), np.uint8), np.array([310, 150])
    image[140:160, 300:320] = 255
    answering = 0
    for tile in scales.Zoomer(image).tiles(factor):
        place = (centre - tile.corner) / tile.step
        if ((place >= tile.core[:2]) & (place < tile.core[2:])).all() and tile.pixels.max() == 255:
            mass = np.where(tile.pixels[..., 0] == 128, 0, tile.pixels[..., 0])
            answering += np.allclose(np.add(scipy.ndimage.center_of_mass(mass)[::-1], 0.5), place, atol=0.3)
    assert answering


def test_detections_in_a_turned_image_come_back_in_place():
    def scan(image):  # finds the bright block only when its red corner is at the top left
        rows, columns = np.nonzero(image[..., 0])
        box = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
        upright = image[rows.min(), columns.min(), 1] == 0
        return Detections(
            box, np.array([0.9 if upright else 0.2]), np.array(["a"]), np.tile(box[:, None, :2], (5, 1))
        )

    for row, column, corner in (
        (10, 20, (20, 10)),
        (10, 49, (50, 10)),
        (24, 49, (50, 25)),
        (24, 20, (20, 25)),
    ):
        image = np.zeros((40, 70, 3), np.uint8)
        image[10:25, 20:50] = 255
        image[row, column, 1] = 0
        found = scan_turns(image, scan)
        assert found.xyxy.tolist() == [[20, 10, 50, 25]] and found.scores.tolist() == [0.9]
        assert found.landmarks[0, 0].tolist() == list(corner)
