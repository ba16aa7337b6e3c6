import dataclasses
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import shapes
import skimage.data

import detector
from detector.features.layers import interpolate
from detector.features.learned import CellGrid
from detector.scanning import zooms
from detector.scanning.boxes import iou
from detector.scanning.detections import Detections
from detector.scanning.proposers.cells import WindowMachines, windows
from detector.scanning.suppression import Suppression
from detector.scanning.turns import scan_turns

RANDOM = np.random.default_rng(0)
LAYER = RANDOM.normal(size=(7, 9, 4)).astype(np.float32)


@pytest.mark.parametrize("spacing", [0, 1, 3, 8])
def test_the_dense_scores_are_those_of_each_window(spacing):
    weights = RANDOM.normal(size=(37 if spacing else 5, 2)).astype(np.float32)
    expected = windows(LAYER, np.argwhere(np.ones((7, 9))), spacing) @ weights[:-1] + weights[-1]
    scores = WindowMachines(spacing, weights, weights).scores(LAYER)
    np.testing.assert_allclose(scores.reshape(2, -1).T, expected, atol=1e-5)


def test_interpolation_agrees_with_scipy():
    points = RANDOM.uniform(-2, 11, (50, 2))
    expected = scipy.ndimage.map_coordinates(LAYER[..., 2], points[:, ::-1].T - 0.5, order=1, mode="nearest")
    np.testing.assert_allclose(interpolate(LAYER, points)[:, 2], expected, atol=1e-5)


@pytest.mark.parametrize("factor", [0.11, 0.3, 0.75, 1.6])
def test_a_tile_knows_where_its_pixels_came_from(factor, monkeypatch):
    monkeypatch.setattr(zooms, "TILE", 100)
    image, centre = np.zeros((401, 533, 3), np.uint8), np.array([310, 150])
    image[140:160, 300:320] = 255
    answering = 0
    for tile in zooms.Zoomer(image).tiles(factor, [CellGrid()]):
        place = (centre - tile.corner) / tile.step
        if ((place >= tile.core[:2]) & (place < tile.core[2:])).all() and tile.pixels.max() == 255:
            mass = np.where(tile.pixels[..., 0] == 128, 0, tile.pixels[..., 0])
            answering += np.allclose(np.add(scipy.ndimage.center_of_mass(mass)[::-1], 0.5), place, atol=0.3)
    assert answering


@pytest.mark.parametrize("reach", [0, 40, 615])
def test_the_cores_of_tiles_cover_a_side_once_and_each_sees_its_maps_reach(reach):
    for length in [*range(1, 9000, 37), 2048, 3328, 3329]:
        spans = list(zooms._spans(length, 32, reach))
        cores = [(start + first, min(start + last, length)) for start, _, first, last in spans]
        assert [0, *(high for _, high in cores)] == [*(low for low, _ in cores), length]
        for (start, end, *_), (low, high) in zip(spans, cores, strict=True):
            assert start <= max(low - reach, 0) and end >= min(high + reach, length)
            assert start % 32 == 0 and end - start <= zooms.TILE + 2 * (reach + 31)


def test_tiles_do_not_change_the_result(monkeypatch):
    (component,) = detector.load(
        Path(__file__).parents[1] / "io/released/version-2/shipped-face.safetensors"
    )._components
    model = detector.Detector([dataclasses.replace(component, stages=())])
    sheet = np.tile(skimage.data.astronaut()[20:240:4, 120:330:4], (2, 29, 1))
    sheet ^= np.random.default_rng(0).integers(0, 4, sheet.shape, np.uint8)  # so that no two scores tie
    whole = model.detect(sheet, 0)
    monkeypatch.setattr(zooms, "TILE", 250)
    tiled = model.detect(sheet, 0)
    assert (whole.scores > 0.5).sum() == 58
    np.testing.assert_allclose(tiled.scores, whole.scores, atol=1e-5)
    assert (iou(whole.xyxy, tiled.xyxy).max(1) > 0.999).all()


def test_a_choice_of_classes_drops_the_others_work_and_changes_nothing(joint_model, monkeypatch):
    component = dataclasses.replace(joint_model._components[0], stages=(), suppression=Suppression())
    model, image = detector.Detector([component]), shapes.scene(100, labels=("ring", "cross"))[0]
    every, scores, counts = model.detect(image, 0), WindowMachines.scores, set()
    monkeypatch.setattr(
        WindowMachines, "scores", lambda self, x: counts.add(self.scorers.shape[1]) or scores(self, x)
    )
    for label in model.labels:
        np.testing.assert_allclose(
            model.detect(image, 0, labels=label).xyxy, every[every.labels == label].xyxy, atol=1e-3
        )
    assert counts == {1}


def test_the_finest_scale_is_the_first_zoom_of_the_scan(monkeypatch):
    model, tiles, factors = detector.load("face"), zooms.Zoomer.tiles, []
    monkeypatch.setattr(
        zooms.Zoomer, "tiles", lambda self, *zoom: factors.append(zoom[0]) or tiles(self, *zoom)
    )
    for size in ((1600, 1200), (160, 120)):
        factors.clear()
        model.detect(np.zeros(size[::-1], np.uint8), min_size=100)
        assert model.finest_scale(100, size) == max(factors)


def test_an_exhaustive_scan_finds_no_more_people_than_there_are():
    photo = Path(__file__).parents[2] / "data/samples/three-people.jpg"
    assert len(detector.load("person").detect(photo, exhaustive=True)) == 3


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
        found = scan_turns(image, scan, scan)
        assert found.xyxy.tolist() == [[20, 10, 50, 25]] and found.scores.tolist() == [0.9]
        assert found.landmarks[0, 0].tolist() == list(corner)
