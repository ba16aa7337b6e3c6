"""Rows with more than five columns, as each tool writes them, for objects of all sizes and places."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from label_samples import rows_of, write, write_image

from detector import DetectorError
from detector.io.labels.formats.yolo_layouts import choose_layout
from detector.io.labels.reading import read_dataset

FACE = np.array([[-0.2, -0.1], [0.2, -0.1], [0, 0.1], [-0.15, 0.28], [0.15, 0.28]])
SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def plain(centre, size, rng):
    return [*centre, *size], [*(centre - size / 2), *(centre + size / 2)]


def with_points(shape, flags=None, missing=0.0):
    def row(centre, size, rng):
        points = centre + size * (shape + rng.normal(0, 0.03, shape.shape))
        points[rng.random(len(points)) < missing] = 0 if flags else -1
        if flags:
            points = np.column_stack([points, flags(rng, len(points)) * (points[:, 0] > 0)])
        values, edges = plain(centre, size, rng)
        return values + points.ravel().tolist(), edges

    return row


def outline(points):
    return points.ravel().tolist(), [*points.min(0), *points.max(0)]


def polygon(fewest, most):
    def row(centre, size, rng):
        count = rng.integers(fewest, most + 1)
        angles = rng.uniform(0, 7) + (np.arange(count) + rng.uniform(0, 0.5, count)) * 2 * np.pi / count
        return outline(centre + size / 2 * np.column_stack([np.cos(angles), np.sin(angles)]))

    return row


def oriented(centre, size, rng):
    turn = rng.uniform(0, 7)
    return outline(
        centre + 0.7 * SQUARE * size @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    )


BODY = np.random.default_rng(0).uniform(-0.45, 0.45, (17, 2))
SHAPES = {
    "box": plain,
    "landmarks": with_points(FACE),
    "missing landmarks": with_points(FACE, missing=0.3),
    "box and corners": with_points(SQUARE),
    "pose": with_points(BODY, lambda rng, count: rng.integers(1, 3, count), missing=0.3),
    "predicted pose": with_points(BODY, lambda rng, count: rng.uniform(0.1, 1, count)),
    "two keypoints": with_points(FACE[:2], lambda rng, count: np.full(count, 2)),
    "polygon": polygon(3, 30),
    "triangle": polygon(3, 3),
    "heptagon": polygon(7, 7),
    "oriented box": oriented,
    "polygons among boxes": lambda *given: (plain if given[2].random() < 0.7 else polygon(4, 9))(*given),
}
TAILS = {"": [], "confidence": [0.87], "id": [12], "confidence and id": [0.87, 3], "first id": [0.87, 1]}


def random_rows(shape, tail, count, seed=0, largest=0.6):
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(0.03, largest, (count, 1)) * rng.uniform(0.7, 1, (count, 2))
    made = [shape(rng.uniform(size / 2, 0.88 - size / 2), size, rng) for size in sizes]
    return [[*values, *tail] for values, _ in made], [edges for _, edges in made]


def layout_of(rows):
    problems = []
    text = "\n".join("0 " + " ".join(f"{value:g}" for value in row) for row in rows)
    return choose_layout({Path("a.txt"): text}, None, problems), problems


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tail", TAILS)
def test_a_set_decides_its_layout(shape, tail):
    rows, boxes = random_rows(SHAPES[shape], TAILS[tail], 30)
    layout, _ = layout_of(rows)
    assert np.allclose([layout.box(row)[0] for row in rows], boxes)


@pytest.mark.parametrize("shape", ["landmarks", "pose", "box and corners", "polygon", "oriented box"])
def test_a_clear_set_gets_no_note(shape):
    assert layout_of(random_rows(SHAPES[shape], [], 30)[0])[1] == []


def test_one_polygon_among_thousands_of_boxes_is_seen():
    triangle = [0.7, 0.7, 0.9, 0.7, 0.8, 0.9]
    layout, _ = layout_of([[0.5, 0.5, 0.2, 0.2]] * 3001 + [triangle])
    assert layout.box(triangle)[0] == (0.7, 0.7, 0.9, 0.9)


@pytest.mark.parametrize(
    ("rows", "box", "note"),
    [
        ("0 0.5 0.5 0.4 0.2 1.570796", (90, 10, 110, 90), "angle in radians"),
        ("0 0.5 0.5 0.4 0.2 -90", (90, 10, 110, 90), "angle in degrees"),
        ("0 0.5 0.5 0.4 0.2 90", (60, 40, 140, 60), "If that is an angle"),
        ("0 17 0.5 0.5 0.4 0.2", (60, 40, 140, 60), "a track id and then a box"),
        ("\n".join(f"0 0.1 0.1 0.{n} 0.9" for n in range(5, 10)), (20, 10, 100, 90), "read as corners"),
    ],
)
def test_an_unusual_reading_is_said(rows, box, note, tmp_path):
    write_image(tmp_path / "a.png"), write(tmp_path / "a.txt", rows), write(tmp_path / "classes.txt", "pen")
    dataset = read_dataset(tmp_path)
    assert rows_of(dataset)[0][2:] == box
    (problem,) = dataset.problems
    assert note in problem and "a.txt" in problem


@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_rows_are_read_rightly_or_refused(shape):
    refusals = 0
    for seed, (count, tail) in enumerate(list(product((1, 2, 3), TAILS.values())) * 6):
        rows, boxes = random_rows(SHAPES[shape], tail, count, seed, largest=0.85)
        try:
            layout, _ = layout_of(rows)
        except DetectorError as error:
            refusals += 1
            assert "could be polygons, or boxes with keypoints" in str(error)
        else:
            assert np.allclose([layout.box(row)[0] for row in rows], boxes)
    assert refusals < (50 if shape in ("triangle", "box and corners") else 15)


@pytest.mark.parametrize(("more", "box"), [("", (80, 40, 120, 60)), ("kpt_shape: [1, 2]", (60, 20, 140, 80))])
def test_a_data_yaml_settles_a_doubt(more, box, tmp_path):
    write_image(tmp_path / "a.png"), write(tmp_path / "a.txt", "0 0.5 0.5 0.4 0.6 0.6 0.4")
    with pytest.raises(DetectorError, match=r"Add a data\.yaml"):
        read_dataset(tmp_path)
    write(tmp_path / "data.yaml", f"names: [pen]\n{more}")
    assert rows_of(read_dataset(tmp_path))[0][2:] == box


def test_a_few_rows_that_could_be_corners_are_refused():
    with pytest.raises(DetectorError, match="could be corners"):
        layout_of([[0.1, 0.1, 0.5, 0.9]])


@pytest.mark.parametrize("named", ["", "images", "labelTxt"])
@pytest.mark.parametrize("header", ["", "imagesource:GoogleEarth\ngsd:0.146\n"])
def test_dota_is_not_taken_for_yolo(named, header, tmp_path):
    rows = {"a": "20 10 60.0 20 50 70 10 60 small-vehicle 0", "b": "1 1 9 1 9 9 1 9 storage tank 1", "c": ""}
    for name, row in rows.items():
        write_image(tmp_path / f"images/{name}.png"), write(tmp_path / f"labelTxt/{name}.txt", header + row)
    dataset = read_dataset(tmp_path / named)
    a, b, c = dataset.images
    assert (list(dataset.origins), dataset.problems) == (["DOTA"], [])
    assert a.objects("small-vehicle").tolist() == [[10, 10, 60, 70]] and not len(c.labels)
    assert b.ignored_boxes("storage tank", difficult=True).tolist() == [[1, 1, 9, 9]]


def test_rows_in_pixels_are_refused(tmp_path):
    write_image(tmp_path / "images" / "a.png"), write(tmp_path / "labels" / "a.txt", "0 20 20 80 60")
    with pytest.raises(DetectorError, match=r'a\.txt: rows such as "0 20 20 80 60".* not fractions'):
        read_dataset(tmp_path)
