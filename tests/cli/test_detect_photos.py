"""`detector detect` with the shipped face model, on a real photo."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from squares import lines

import detector
from detector.cli import main
from detector.scanning.boxes import iou

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "data" / "samples" / "astronaut.jpg"
HEAD = np.array([[168.0, 22, 284, 172]])


@pytest.fixture
def detect(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["detect", *map(str, arguments)])
        assert stop.value.code == 0
        return lines(capsys.readouterr().out)

    return run


def boxes(line):
    xywh = np.array([found["box"] for found in line["detections"]]).reshape(-1, 4)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def test_the_command_agrees_with_python(detect):
    (line,) = detect(PHOTO, "--threshold", 0)
    found = detector.load("face").detect(PHOTO, threshold=0)
    assert boxes(line) == pytest.approx(found.xyxy, abs=0.02)
    assert iou(found.xyxy[:1], HEAD) > 0.6


def test_the_face_models_landmarks_reach_the_csv_and_survive_a_reduced_decoding(detect, tmp_path):
    Image.open(PHOTO).resize((2048, 2048)).save(tmp_path / "large.jpg")
    detect(tmp_path / "large.jpg", "--min-size", 400, "--out", tmp_path / "f.csv")
    landmarks = np.array((tmp_path / "f.csv").read_text().splitlines()[1].split(",")[8:], float).reshape(5, 2)
    assert landmarks[:2] / 4 == pytest.approx(np.array([[204, 101], [247, 103]]), abs=8)  # the eyes


def test_all_eight_orientations_give_the_same_boxes(detect, tmp_path):
    upright = np.asarray(Image.open(PHOTO))[:300, :400]
    sideways = upright.swapaxes(0, 1)
    stored = [upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1]]
    stored += [sideways, sideways[::-1], sideways[::-1, ::-1], sideways[:, ::-1]]
    for orientation, pixels in enumerate(stored, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for suffix in ("png", "jpg"):
            Image.fromarray(pixels).save(tmp_path / f"{orientation}.{suffix}", exif=exif, quality=95)
    lossless = detect(tmp_path / "*.png")
    assert len(lossless) == 8
    assert all(line["detections"] == lossless[0]["detections"] for line in lossless)
    model = detector.load("face")
    for line in detect(tmp_path / "*.jpg"):
        assert (line["width"], line["height"]) == (400, 300)
        # Each JPEG loses other detail, so each is checked against its own pixels.
        turned = np.asarray(ImageOps.exif_transpose(Image.open(line["image"])))
        assert boxes(line) == pytest.approx(model.detect(turned).xyxy, abs=0.02)
        assert iou(boxes(line)[:1], HEAD) > 0.6


def test_a_reduced_jpeg_gives_the_box_of_the_full_one(detect, tmp_path):
    Image.open(PHOTO).resize((2050, 2050)).save(tmp_path / "large.jpg")
    model = detector.load("face")
    assert model.finest_scale(400) <= 0.5
    (line,) = detect(tmp_path / "large.jpg", "--min-size", 400)
    assert iou(boxes(line)[:1], model.detect(tmp_path / "large.jpg", min_size=400).xyxy[:1]) > 0.85


@pytest.mark.parametrize("region", [(170, 25, 282, 172), (0, 55, 400, 300), (185, 0, 512, 300)])
def test_a_face_that_fills_the_image_or_is_cut_is_found_and_clipped(detect, tmp_path, region):
    Image.open(PHOTO).crop(region).save(tmp_path / "a.png")
    (line,) = detect(tmp_path / "a.png")
    size = [line["width"], line["height"]] * 2
    assert np.array_equal(boxes(line), boxes(line).clip(0, size))
    assert iou(boxes(line)[:1], (HEAD - region[:2] * 2).clip(0, size)) > 0.5


def test_tiny_images_give_nothing(detect, tmp_path):
    for size in ((1, 1), (5, 300), (300, 2)):
        Image.open(PHOTO).resize(size).save(tmp_path / f"{size[0]}.jpg")
    assert [line["detections"] for line in detect(tmp_path)] == [[], [], []]


def test_no_face_is_left_in_a_blurred_copy(detect, tmp_path):
    detect(PHOTO, "--blur", tmp_path)
    assert not (iou(boxes(detect(tmp_path)[0]), HEAD) > 0.3).any()


def test_a_file_that_is_not_a_model_gets_one_sentence(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["detect", str(PHOTO), "--model", str(PHOTO)])
    assert stop.value.code == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_one_job_is_one_thread_and_nothing_heavy_is_imported():
    script = (
        "import atexit, os, sys; from detector.cli import main; "
        "atexit.register(lambda: print(len(os.listdir('/proc/self/task')), *sys.modules)); main()"
    )
    command = [sys.executable, "-c", script, "detect", PHOTO.parent, "--jobs", "1"]
    run = subprocess.run(
        command,
        env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "4"),
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    threads, *modules = run.stdout.splitlines()[-1].split()
    assert threads == "1"
    assert not {"sklearn", "skimage", "matplotlib", "jinja2", "joblib", "dask"} & set(modules)
