"""A folder of numbered frames is one video."""

import os
from pathlib import Path

import numpy as np
import pytest
from clips import moving_square, save_clip
from PIL import Image
from squares import SquareFinder, lines, save, visible

import detector

LINE = ("--line", "0.25,0,0.25,1")


@pytest.fixture
def frames(detect):
    return [save(f"p/f{number}.png", frame) for number, frame in enumerate(moving_square(14), 1)]


def test_ids_run_on_and_crossings_count(detect, frames):
    run = detect("p", *LINE, "--events", "e.csv", "--frame-rate", 10, "--draw", "d", "--out", "f.csv")
    assert "Tracked red × 1 in 14 files" in run.stderr and "0 left, 1 right" in run.stderr
    assert Path("e.csv").read_text().splitlines()[1].startswith("p/f10.png,9,0.9,1,red")
    assert len(visible("d")) == 14
    assert "1 right" in detect(*frames[::-1], *LINE, "--boxes", "f.csv").stderr
    assert all(line["detections"] for line in lines(detect("p", "--boxes", "f.csv").stdout))
    detect("p", "--out", "t.txt")
    assert np.loadtxt("t.txt", delimiter=",")[:, :2].tolist() == [[number, 1] for number in range(1, 15)]
    assert [frame.detections.xyxy[0, 0] for frame in detector.track("p", SquareFinder())] == list(
        range(0, 28, 2)
    )


def test_a_sequence_resumes_to_the_same_bytes(detect, frames):
    arguments = ("p", *LINE, "--out", "f.csv", "--resume")
    first, whole = detect(*arguments), Path("f.csv").read_bytes()
    os.truncate("f.csv", len(whole) * 3 // 4)
    assert (detect(*arguments).stderr, Path("f.csv").read_bytes()) == (first.stderr, whole)


def test_a_bad_frame_costs_one_line(detect, frames):
    frames[4].write_bytes(b"junk")
    run = detect("p", "--track", "--blur", "b")
    assert run.returncode == 1 and "Tracked red × 1" in run.stderr and len(visible("b")) == 13


def test_numbered_photos_stay_photos(detect):
    for number, path in enumerate(sorted((Path(__file__).parents[2] / "data/samples").glob("*.jpg"))):
        save(f"p/IMG_{number}.png", np.asarray(Image.open(path).convert("RGB").resize((96, 64))))
    assert all("frame" not in line for line in lines(detect("p", "--track").stdout))


def test_a_line_outside_the_picture_is_refused(detect):
    save_clip("small.mp4", moving_square(3))
    save_clip("wide.mp4", [np.hstack([frame] * 2) for frame in moving_square(3)])
    run = detect("small.mp4", "--line", "150,0,150,64", "--out", "f.csv")
    assert (
        run.returncode == 2
        and "96×64 pixels, and line 1 lies outside" in run.stderr
        and not Path("f.csv").exists()
    )
    run = detect(".", "--line", "150,0,150,64")
    assert ["error" in line for line in lines(run.stdout)] == [True, False, False, False]
