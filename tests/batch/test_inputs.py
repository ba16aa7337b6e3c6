import os
from pathlib import Path

import pytest
from PIL import Image
from squares import SquareFinder, lines, save, save_pages, save_video, scene

from detector.cli import detect_plan


def names(run):
    return [line["image"] for line in lines(run.stdout)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["p"], ["p/a.png", "p/b [1].PNG", "p/s/a.png", "p/s/t/c.jpg"]),
        (["./p/s/"], ["p/s/a.png", "p/s/t/c.jpg"]),
        (["p/s/a.png", "p/s", "p/../p/s/a.png"], ["p/s/a.png", "p/s/t/c.jpg"]),
        (["p/*.png"], ["p/a.png"]),
        (["p/b [1].PNG"], ["p/b [1].PNG"]),
        (["**/a.png"], ["p/a.png", "p/s/a.png"]),
        (["*/s/**/*.jpg"], ["p/s/t/c.jpg"]),
        (["p/s/t*"], ["p/s/t/c.jpg"]),
    ],
)
def test_files_folders_and_globs(detect, arguments, expected):
    for name in ("p/s/t/c.jpg", "p/s/a.png", "p/b [1].PNG", "p/a.png"):
        save(name)
    Path("p/s/loop").symlink_to("../s")
    assert names(detect(*arguments)) == expected


def test_broken_files_get_an_error_line_and_the_rest_are_done(detect):
    save("p/good.png")
    save("p/large.png", scene(size=(200, 200)))
    os.truncate(save("p/cut.png"), 90)
    for name in ("empty.jpg", "empty.mp4", "empty.tif"):
        Path("p", name).touch()
    Path("p/text.mp4").write_text("no video")
    Path("p/dangling.jpg").symlink_to("nowhere")
    Path("p/._good.png").write_bytes(b"\0\5\26\7")
    run = detect("p", "missing.jpg", "--max-pixels", 10_000)
    assert run.returncode == 1
    assert [line["image"] for line in lines(run.stdout) if "error" not in line] == ["p/good.png"]
    assert len(names(run)) == 9
    assert "p/large.png: its 200×200 pixels are more than the limit of 10,000" in run.stderr
    assert detect("p/cut.png").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nowhere", "no file or folder nowhere"),
        ("a.png nowhere", "no file or folder nowhere"),
        ("b.png", "no file or folder b.png"),
        ("empty", "no image or video in empty"),
        ("*.gif", "matches *.gif"),
        ("a.png --out a.doc", ".jsonl, .csv, .json or .txt"),
        ("a.png --out l --format kitti", "one of jsonl, csv"),
        ("a.png --out l.xml --format voc", "must be a folder"),
        ("a.png --threshold red=2", "probability"),
        ("a.png --threshold blue=0.5", "no class 'blue'"),
        ("a.png --label blue", "no class 'blue'"),
        ("a.png --label red --having green", "no class 'green'"),
        ("a.png --line 1,2,3", "two different points"),
        ("a.png --line 1,2,1,2", "two different points"),
        ("a.png --zone 1,2,3,4,5,nan", "three or more corners"),
        ("a.png --events e.csv", "needs a --line"),
        ("a.png --crops c --align", "needs landmarks"),
        ("a.png --copy c", "needs --having"),
        ("a.png --blur b --having red --copy b/c", "would show"),
        ("a.png --boxes f.jsonl --model face", "leave out --model"),
        ("a.png -", "the only source"),
        ("- --out f.csv --resume", "needs files"),
        ("a.png --out a.json --resume", "--resume needs"),
        ("a.png --out a.csv --counts a.csv", "same file"),
        ("a.png --out a.png/b.csv", "a file stands"),
        ("a.png --threshold nan", "probability"),
        ("a.png --jobs 0", "--jobs"),
        ("a.png --min-size 9 --max-size 8", "above --max-size"),
        ("a.png --blur b --every 2", "refuses --every"),
        ("a.png --blur b --crops b/c", "would show"),
        ("a.png --solid", "go with --blur"),
    ],
)
def test_what_cannot_be_done_gets_one_sentence(detect, arguments, words):
    save("a.png")
    Path("empty").mkdir()
    run = detect(*arguments.split())
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert words in run.stderr


def test_names_that_are_not_utf8(detect):
    folder = Path(os.fsdecode(b"caf\xe9 100%d"))
    save(folder / os.fsdecode(b"\xff.png"))
    save_video("v.mp4", 2)
    Path("v.mp4").rename(folder / os.fsdecode(b"\xfe.mp4"))
    run = detect(".", "--draw", "out")
    assert run.returncode == 0
    assert len(set(names(run))) == 2
    assert all(Path(name).exists() and Path("out", name).exists() for name in names(run))


def test_min_size_decodes_a_jpeg_reduced_and_gives_full_size_boxes(detect, monkeypatch):
    model = SquareFinder()
    monkeypatch.setattr(detect_plan, "load", lambda name: model)
    save("a.jpg", scene([(160, 96, 128), (400, 16, 32)], size=(641, 483)))
    (line,) = lines(detect("a.jpg", "--min-size", 64, "--draw", "out").stdout)
    assert model.last_shape == (121, 161, 3)
    assert (line["width"], line["height"]) == Image.open("out/a.jpg").size == (641, 483)
    assert [found["box"] for found in line["detections"]] == [pytest.approx([160, 96, 128, 128], abs=4)]


def test_video_gives_a_line_per_frame_and_a_drawn_video(detect):
    save_video("v.mp4", 10)
    found = lines(detect("v.mp4", "--every", 3, "--draw", "out").stdout)
    assert [(line["frame"], line["time"]) for line in found] == [(0, 0), (3, 0.3), (6, 0.6), (9, 0.9)]
    assert [line["detections"][0]["box"][0] for line in found] == pytest.approx([0, 6, 12, 18], abs=1)
    assert [line["time"] for line in lines(detect("out/v.mp4").stdout)] == [0, 0.3, 0.6, 0.9]


def test_a_video_that_is_cut_short_ends_with_an_error_and_is_not_copied(detect):
    save_video("v.avi", 40)
    os.truncate("v.avi", Path("v.avi").stat().st_size // 2)
    run = detect("v.avi", "--blur", "out")
    *frames, last = lines(run.stdout)
    assert run.returncode == 1
    assert "cut short" in last["error"] and last["frame"] == len(frames) > 0
    assert [path.name for path in Path("out").iterdir()] == [".detector-blurred"]


def test_tiff_pages_are_frames(detect):
    save_pages("t.tif", 3)
    found = lines(detect("t.tif", "--blur", "out", "--solid").stdout)
    assert [(line["frame"], line["detections"][0]["box"][0]) for line in found] == [(0, 0), (1, 4), (2, 8)]
    assert [line["detections"] for line in lines(detect("out/t.tif").stdout)] == [[], [], []]


def test_a_tiff_that_is_cut_short_keeps_its_first_pages(detect):
    save_pages("t.tif", 3)
    os.truncate("t.tif", Path("t.tif").stat().st_size // 2)
    assert ["error" in line for line in lines(detect("t.tif").stdout)] == [False, True, True]
