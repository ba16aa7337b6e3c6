"""What a blurred video's results, its review and --spare promise."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from clips import decode, save_clip
from squares import lines, save, scene, visible

import detector


@pytest.fixture
def street(detect):
    """A red square that is missed in a gap, a green one that stands, a flash, and one that is too faint."""
    frames = [
        scene([(10 + 3 * n, 20, 16)] + [(200, 60, 12)] * (n == 30), [(20, 90, 16)], (240, 120))
        for n in range(40)
    ]
    for number, frame in enumerate(frames):
        frame[frame.max(2) == 20] = 60
        frame[10:24, 210:224] = (120, 20, 20)
        if 15 <= number < 22:
            frame[20:36, :200] = frame[20:36, :200, ::-1].copy()
    save_clip("v.mp4", frames, rate=25)
    return "v.mp4", "--threshold", 0.6, "--solid"


def black(path):
    return np.array(decode(path)[1]).max(3) < 15


@pytest.mark.parametrize("flags", [[], ["--track"]])
@pytest.mark.parametrize("name", ["f.csv", "f.json"])
def test_what_is_written_is_what_was_hidden(detect, street, flags, name):
    detect(*street, *flags, "--blur", "first", "--out", name)
    again = detect("v.mp4", "--boxes", name, "--blur", "again", "--solid")
    assert Path("again/v.mp4").read_bytes() == Path("first/v.mp4").read_bytes()
    listed = np.zeros((40, 120, 240), bool)
    for line in lines(again.stdout):
        for x, y, width, height in (found["box"] for found in line["detections"]):
            room = 0.2 * max(width, height) + 0.14 * (width * height) ** 0.5 + 2
            listed[
                line["frame"],
                max(0, int(y - room)) : int(y + height + room),
                max(0, int(x - room)) : int(x + width + room),
            ] = True
    assert (black("first/v.mp4") & ~listed).sum() == 0 and black("first/v.mp4")[18, 28, 72]


def test_guesses_are_not_counted(detect, street):
    counting = ("--line", "0.3,0,0.3,1", "--counts", "n.csv")
    plain, counts = detect(*street[:3], *counting), Path("n.csv").read_text()
    assert detect(*street, *counting, "--blur", "out").stderr == plain.stderr
    assert "0 left, 1 right" in plain.stderr
    assert Path("n.csv").read_text().split()[19] == counts.split()[19] == "v.mp4,18,0.72,0,1"


def test_a_spared_track_stays_bare_under_the_id_that_tracking_gives_it(detect, street):
    detect(*street[:3], "--track", "--out", "f.csv")
    (speaker,) = {
        row["track"] for row in csv.DictReader(Path("f.csv").read_text().split()) if row["label"] == "green"
    }
    run = detect(*street, "--blur", "out", "--spare", speaker, "--review", "r.html")
    hidden = black("out/v.mp4")
    assert not hidden[:, 98, 28].any() and hidden[range(40), 28, range(18, 138, 3)].all()
    assert "green" not in run.stdout and f"Track {speaker}, spared" in Path("r.html").read_text()
    assert "no track 9" in detect(*street, "--blur", "out", "--spare", 9).stderr
    save("a.png")
    assert "only one" in detect("a.png", "v.mp4", "--blur", "out", "--spare", 1).stderr


def test_the_review_shows_tracks_moments_and_doubts(detect, street):
    save("<b>.png", scene([(8, 8, 16)], brightness=120))
    plain = detect("<b>.png", *street, "--blur", "plain")
    assert (
        detect("<b>.png", *street, "--blur", "out", "--review", "r.html").returncode == plain.returncode == 0
    )
    assert all(
        Path("out", name).read_bytes() == Path("plain", name).read_bytes() for name in visible("plain")
    )
    _, files, doubts, moments, tracks = Path("r.html").read_text().split("<h2>")
    assert "&lt;b&gt;.png: nothing was hidden" in files
    assert sorted(re.findall(r"red, 0.4\d<br>(\S+png|v.mp4)", doubts)) == ["&lt;b&gt;.png", "v.mp4"]
    assert moments.count("boxes guessed<br>") == 2 and sorted(re.findall(r"Track (\d)", tracks)) == ["1", "2"]
    assert "would show" in detect(*street, "--blur", "out", "--review", "out/r.html").stderr


def test_a_program_draws_and_blurs_as_the_command_does(detect):
    pixels = scene([(30, 20, 20)])
    pixels[::2, ::2, 2] = 200
    save("a.png", pixels)
    detect("a.png", "--blur", "b", "--draw", "d")
    found = detector.Detections(
        np.array([[30.0, 20, 50, 40]]), np.ones(1), np.array(["red"]), classes=("red",)
    )
    assert np.array_equal(detector.blur(pixels, found), decode("b/a.png")[1][0])
    assert np.array_equal(detector.draw("a.png", found), decode("d/a.png")[1][0])
    assert {"Tracker", "Line", "Zone", "draw", "blur", "load"} <= set(dir(detector))
