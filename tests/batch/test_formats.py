"""Tracks and landmarks in each result format, label formats, and results as the input of `--boxes`."""

import csv
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from clips import decode, moving_square, save_clip
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from squares import FACE, lines, save, scene, visible

from detector.batch.cropping import aligned_crop
from detector.io.labels.reading import read_dataset
from detector.io.picture import Picture
from detector.io.results.lines import Csv
from detector.io.results.result import Found, Result

RELEASED = Path(__file__).parent / "released"
LANDMARKS = (8 + 16 * FACE).tolist()


@pytest.fixture
def photos(detect):
    save("set/images/a.png", scene([(8, 8, 16)], [(40, 20, 10)]))
    save("set/images/deep/b.png", scene(green=[(70, 40, 12)]))
    save("set/images/none.png", scene())


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def found_in(run):
    assert run.returncode == 0, run.stderr
    return [line["detections"] for line in lines(run.stdout)]


def test_landmarks_and_tracks_reach_every_format_that_can_hold_them(detect, photos):
    def write(*out):
        return detect("set/images/a.png", "--model", "landmarks", "--track", *out)

    red, green = found_in(write("--draw", "drawn"))[0]
    assert (red["landmarks"], red["track"], green["track"]) == (LANDMARKS, 1, 2) and "landmarks" not in green
    assert Image.open("drawn/a.png").getpixel((16, 16)) != (255, 20, 20)
    write("--out", "f.csv")
    red, green = rows("f.csv")
    assert list(red)[7:11] == ["error", "track", "right_eye_x", "right_eye_y"]
    assert [float(cell) for cell in list(red.values())[9:]] == np.ravel(LANDMARKS).tolist()
    assert (green["track"], green["nose_x"]) == ("2", "")
    write("--out", "f.json")
    red, green = COCO("f.json").anns.values()
    assert np.reshape(red["keypoints"], (5, 3)).tolist() == [[*point, 2] for point in LANDMARKS]
    assert (red["num_keypoints"], green["num_keypoints"], green["track_id"]) == (5, 0, 2)
    write("--out", "voc", "--format", "voc")
    assert ElementTree.parse("voc/a.xml").findtext("object/landmarks/nose/x") == "16.0"
    write("--out", "pose", "--format", "yolo-pose")
    assert np.loadtxt("pose/a.txt")[0, 5:].reshape(5, 3) * (96, 64, 0) == pytest.approx(
        np.c_[LANDMARKS, [0] * 5], abs=0.01
    )


@pytest.mark.parametrize("format", ["yolo", "yolo-pose", "voc"])
@pytest.mark.parametrize(("out", "read"), [("set/labels", "set"), ("set/images", "set"), ("apart", "apart")])
def test_labels_are_read_back(detect, photos, format, out, read):
    for _ in range(2):
        assert detect("set/images", "--model", "landmarks", "--out", out, "--format", format).returncode == 0
    images = sorted(read_dataset(read, purpose="all").images, key=lambda image: Path(image.source).name)
    assert [image.labels.tolist() for image in images] == [["red", "green"], ["green"], []]
    assert images[0].xyxy == pytest.approx(np.array([[8, 8, 24, 24], [40, 20, 50, 30]]), abs=0.01)
    assert list(Path("set/labels").rglob("*.png")) == []


@pytest.mark.parametrize("format", ["yolo", "yolo-pose"])
@pytest.mark.parametrize("second", ["more/c.png", "more"])
def test_a_second_run_into_a_folder_relabels_nothing(detect, photos, format, second):
    save("more/c.png", scene([(8, 8, 16)], [(40, 20, 10)]))
    detect("set/images", "--label", "green", "--out", "out", "--format", format)
    assert detect(second, "--out", "out", "--format", format).returncode == 0
    assert yaml.safe_load(Path("out/data.yaml").read_text())["names"] == ["green", "red"]
    labels = {image.name: image.labels.tolist() for image in read_dataset("out").images}
    assert labels == {"a.png": ["green"], "deep/b.png": ["green"], "none.png": [], "c.png": ["red", "green"]}


def test_new_rows_take_the_numbers_of_the_users_own_set(detect, photos):
    Path("set/labels").mkdir()
    Path("set/labels/none.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    arguments = ("set/images/a.png", "--out", "set/labels", "--overwrite", "--format")
    assert "no list names its classes" in detect(*arguments, "yolo").stderr
    Path("set/data.yaml").write_text("names: [cat, green]")
    assert "no keypoints" in detect(*arguments, "yolo-pose").stderr
    assert detect(*arguments, "yolo").returncode == 0
    assert yaml.safe_load(Path("set/labels/data.yaml").read_text()) == {
        "train": "../images",
        "val": "../images",
        "nc": 3,
        "names": ["cat", "green", "red"],
    }
    assert np.loadtxt("set/labels/a.txt")[:, 0].tolist() == [2, 1]


def test_coco_names_never_climb_and_survive_a_move(detect, photos):
    detect("set/images/a.png", "--out", "set/far/f.json")
    assert COCO("set/far/f.json").imgs[1]["file_name"] == Path("set/images/a.png").absolute().as_posix()
    shutil.copytree("set", "copy")
    assert read_dataset("copy/far/f.json").images[0].source == Path("copy/images/a.png").absolute()


def test_pycocotools_scores_the_plain_list(detect, photos):
    boxes = [{"id": 1, "image_id": 70, "category_id": 5, "bbox": [70, 40, 12, 12], "area": 144, "iscrowd": 0}]
    images = [{"id": 70, "file_name": "deep/b.png"}, {"id": 9, "file_name": "other/a.png"}]
    truth = {"images": images, "annotations": boxes, "categories": [{"id": 5, "name": "Green"}]}
    Path("truth.json").write_text(json.dumps(truth))
    arguments = ("--out", "r.json", "--format", "coco-results", "--ids-from", "truth.json")
    assert "go together" in detect("set", *arguments[:4]).stderr
    assert "lists none" in detect("set/images/a.png", *arguments).stderr and not Path("r.json").exists()
    assert "does not list 2 of the images" in detect("set", *arguments).stderr
    scorer = COCOeval(COCO("truth.json"), COCO("truth.json").loadRes("r.json"), "bbox")
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)


def test_the_guard_against_formulas_is_no_part_of_a_name(detect):
    save("-a.png")
    Path("f.csv").write_bytes(
        Csv(False).header + Csv(False).encode(Result("-a.png", found=[Found("=x", 1, (1, 1, 9, 9))]))
    )
    (image,) = read_dataset("f.csv").images
    assert (image.name, image.labels.tolist()) == ("-a.png", ["=x"])


def test_links_beside_labels_do_not_become_inputs(detect, photos):
    for _ in range(2):
        assert "in 3 files" in detect("set", "--out", "set/yolo", "--format", "yolo").stderr


def test_labels_that_would_be_wrong_are_refused(detect, photos):
    save("set/images/a.jpg")
    assert "for both" in detect("set", "--out", "l", "--format", "yolo").stderr
    save_clip("v.mp4", moving_square(2))
    assert "video's frames" in detect("v.mp4", "--out", "l", "--format", "voc").stderr
    assert "one video only" in detect("v.mp4", "set", "--out", "t.txt").stderr


def test_mot_text_counts_from_one_and_the_summary_counts_tracks(detect):
    for name in "ab":
        save_clip(f"p/{name}.mp4", moving_square(10))
    assert "Tracked red × 2 in 2 files (20 frames)" in detect("p", "--out", "mot", "--format", "mot").stderr
    detect("p/a.mp4", "--out", "a.txt")
    expected = [[number + 1, 1, 2 * number + 1, 9, 16, 16, 1, -1, -1, -1] for number in range(10)]
    assert np.loadtxt("a.txt", delimiter=",").round() == pytest.approx(np.array(expected), abs=0.1)
    assert Path("mot/b.txt").read_text() == Path("a.txt").read_text()


def test_events_and_their_totals(detect):
    save_clip("v.mp4", moving_square(35))  # its centre is at x = 8 + 2 × frame
    zone = "19,0,49,0,49,60,19,60"
    run = detect(
        "v.mp4", "--line", "31,0,31,64", "--line", "31,40,31,64", "--zone", zone, "--events", "e.csv"
    )
    assert [list(row.values())[1:] for row in rows("e.csv")] == [
        ["6", "0.6", "1", "red", "zone 1", "enter", "in", ""],
        ["12", "1.2", "1", "red", "line 1", "cross", "right", ""],
        ["21", "2.1", "1", "red", "zone 1", "exit", "out", "1.5"],
    ]
    assert run.stderr.splitlines()[-3:] == [
        "Line 1, red: 0 left, 1 right.",
        "Line 2: nothing crossed.",
        "Zone 1, red: 1 entry, 1.5 s inside on average.",
    ]


def test_thresholds_and_labels_choose_by_class(detect):
    save("a.png", scene([(8, 8, 16)], [(40, 20, 10)], brightness=102))

    def labels(arguments):
        return [found["label"] for found in found_in(detect("a.png", *arguments.split()))[0]]

    assert labels("--threshold green=0.3") == ["green"]
    assert labels("--threshold green=0.5 --threshold 0.3") == ["red"]
    assert labels("--threshold 0.3 --label green") == ["green"]


def test_files_are_listed_and_copied_by_what_they_hold(detect, photos):
    Path("set/images/broken.png").touch()
    assert detect("set", "--having", "green").stdout.split() == ["set/images/a.png", "set/images/deep/b.png"]
    assert detect("set", "--having", "green", "--lacking", "red").stdout == "set/images/deep/b.png\n"
    detect("set/images", "--lacking", "red", "--copy", "out")
    assert visible("out") == ["deep", "none.png"]
    original, copy = Path("set/images/deep/b.png"), Path("out/deep/b.png")
    assert (copy.read_bytes(), copy.stat().st_mtime) == (original.read_bytes(), original.stat().st_mtime)


def test_crops_take_a_margin_and_can_be_aligned(detect, photos):
    detect("set/images/a.png", "--crops", "wide", "--margin", 0.25)
    assert np.array_equal(Image.open("wide/a.png-1-red.png"), scene([(8, 8, 16)])[4:28, 4:28])
    detect("set/images/a.png", "--crops", "aligned", "--align", "--model", "landmarks")
    assert Image.open("aligned/a.png-1-red.png").width > 16
    assert Image.open("aligned/a.png-2-green.png").size == (10, 10)


@pytest.mark.parametrize(("degrees", "margin"), [(0, 0), (40, 0), (200, 0.25)])
def test_aligning_puts_each_landmark_in_its_standard_place(degrees, margin):
    standard = np.array([38.29 + 51.7j, 73.53 + 51.5j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.2j])
    points = (standard - 56 - 56j) * 2 * np.exp(1j * np.radians(degrees)) + 250 + 200j
    grid = np.arange(500) + 0.5 + 1j * (np.arange(400)[:, None] + 0.5)
    pixels = sum(50 * (index + 1) * (abs(grid - point) < 3) for index, point in enumerate(points))
    picture = Picture(np.dstack([pixels.astype(np.uint8)] * 3), 500, 400)
    crop = aligned_crop(picture, np.c_[points.real, points.imag], margin)
    assert crop.size == (224 * (1 + 2 * margin),) * 2
    places = 2 * standard + 224 * margin * (1 + 1j)
    shades = [crop.getpixel((int(place.real), int(place.imag)))[0] for place in places]
    assert shades == pytest.approx([50, 100, 150, 200, 250], abs=15)


@pytest.mark.parametrize("name", ["f.jsonl", "f.csv", "far/f.json"])
def test_saved_results_give_the_same_results_and_copies(detect, photos, name):
    save_clip("set/v.mp4", moving_square(6))
    arguments = ("set", "--model", "landmarks", "--track")
    detect(*arguments, "--out", name)
    first, again = detect(*arguments, "--crops", "a"), detect("set", "--boxes", name, "--crops", "b")
    assert again.stdout == first.stdout and visible("a") == visible("b")
    Path("moved").mkdir()
    moved = Path("set").rename("moved/set" if name == "far/f.json" else "moved/renamed")  # COCO has no stamps
    assert found_in(detect(moved, "--boxes", name)) == found_in(first)


@pytest.mark.parametrize(
    ("listed", "inputs", "taken"),
    [
        ("monday/a.png", "tuesday", False),
        ("monday/photos/a.png", "tuesday/photos", False),
        ("a.png", "tuesday friday", False),
        ("a.png", "tuesday", True),
        ("C:\\Users\\me\\tuesday\\photos\\a.png", "tuesday", True),
        ("C:\\Users\\me\\friday\\photos\\a.png", "tuesday", False),
    ],
)
def test_a_photo_never_takes_the_boxes_of_a_namesake(detect, listed, inputs, taken):
    save("tuesday/photos/a.png")
    save("friday/a.png")
    Path("f.csv").write_text(f"image,x,y,width,height\n{listed},1,1,9,9\n")
    run = detect(*inputs.split(), "--boxes", "f.csv", "--blur", "out")
    assert (run.returncode == 0, any(Path("out").rglob("a.png"))) == (taken, taken)
    assert taken or f"if it is {listed}, write its full path" in run.stderr


def test_a_path_that_leads_to_two_photos_is_settled_or_refused(detect, monkeypatch):
    save("monday/a.png")
    save("tuesday/a.png", scene())
    monkeypatch.chdir("monday")
    detect("a.png", "--out", "f.csv")
    detect("a.png", "--blur", "out")
    shutil.copy("f.csv", "corrected.csv")
    shutil.copy("f.csv", "out/f.csv")
    assert detect("a.png", "--boxes", "out/f.csv").returncode == 0  # out/a.png is only its copy
    monkeypatch.chdir("../tuesday")
    assert [
        detect("a.png", "--boxes", f"../monday/{name}.csv").returncode for name in ("f", "corrected")
    ] == [2, 2]
    assert detect("../monday/a.png", "--boxes", "../monday/f.csv").returncode == 0


def test_boxes_come_from_labels_mot_text_and_a_spreadsheet(detect, photos):
    detect("set/images", "--out", "set/labels", "--format", "yolo")
    assert found_in(detect("set/images", "--boxes", "set")) == found_in(detect("set/images"))
    Path("f.csv").write_text(
        "Checked\n\nLabel;Image;X;Y;Width;Height\nface;none.png;10,0;12;20;30\n;;;;;\n", "utf-16"
    )
    run = detect("set/images", "--boxes", "f.csv", "--blur", "out", "--solid", "--margin", 0)
    assert run.returncode == 1 and "f.csv does not list it" in run.stderr and visible("out") == ["none.png"]
    assert Image.open("out/none.png").point(lambda value: value == 0).getbbox() == (10, 12, 30, 42)
    save_clip("v.mp4", moving_square(21))
    Path("gt.txt").write_text("1,7,1,9,16,16,1,-1,-1,-1\n21,7,41,9,16,16,1,-1,-1,-1\n")
    assert detect("v.mp4", "--boxes", "gt.txt", "--blur", "out", "--solid").returncode == 0
    assert max(frame.max() for frame in decode("out/v.mp4")[1]) < 60


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"detections": [{"box": [1, 2, 3]}]}, "f.jsonl at line 1: a box is four numbers"),
        ({"detections": [{"label": "face"}]}, "f.jsonl at line 1: it has no 'box'"),
        ({"error": "gone"}, "lists it as failed"),
        ({"width": 48, "height": 32, "detections": []}, "its boxes are for 48×32"),
    ],
)
def test_boxes_that_cannot_be_trusted_give_no_copy(detect, entry, words):
    save("a.png")
    Path("f.jsonl").write_text(json.dumps({"image": "a.png", **entry}))
    run = detect("a.png", "--boxes", "f.jsonl", "--blur", "out")
    assert run.returncode == 2 and words in run.stderr and not Path("out/a.png").exists()


@pytest.mark.parametrize("name", ["found.jsonl", "found.csv", "found.json"])
def test_results_of_version_0_1_are_read_resumed_and_written_alike(detect, name):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    Path("in/broken.png").touch()
    saved = [line.get("detections") for line in lines(detect("in", "--boxes", name).stdout)]
    assert saved == [line.get("detections") for line in lines((RELEASED / "found.jsonl").read_text())]
    resume = ["--resume"] * (name != "found.json")
    if resume:
        Path(f"{name}.settings").rename(f".{name}.settings")
        os.truncate(name, Path(name).stat().st_size * 2 // 3)
    assert detect("in", "--out", name, "--counts", "counts.csv", *resume).returncode == 1
    for written in (name, "counts.csv"):
        assert Path(written).read_bytes() == (RELEASED / written).read_bytes()
