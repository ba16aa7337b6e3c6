"""Only what the product wrote is overwritten."""

import json
from pathlib import Path

import pytest
from squares import lines, save, save_video, scene

from detector.cli import main
from detector.io.files import find_images


@pytest.fixture
def photos(detect):
    save("p/a.png")
    save_video("p/v.mp4", 3)


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("p --out p/a.json", "p/a.json"),
        ("p --out f.jsonl", "f.jsonl"),
        ("p --out f.csv", "f.csv"),
        ("p --counts n.csv", "n.csv"),
        ("p --line 1,1,2,2 --events e.csv", "e.csv"),
        ("p/v.mp4 --out gt.txt", "gt.txt"),
        ("p --blur b", "b/a.png"),
        ("p --draw b", "b/v.mp4"),
        ("p --crops c", "c/a.png-1-red.png"),
        ("p --having red --copy c", "c/a.png"),
        ("p/a.png --out p --format yolo", "p/a.txt"),
        ("p/a.png --out p --format yolo", "p/classes.txt"),
        ("p/a.png --out l --format voc", "l/a.xml"),
    ],
)
def test_a_file_of_the_users_or_one_they_changed_needs_the_flag(detect, photos, arguments, target):
    def is_refused(content):
        Path(target).write_bytes(content)
        run = detect(*arguments.split())
        is_named = target in run.stderr and "--overwrite" in run.stderr
        return run.returncode == 2 and is_named and Path(target).read_bytes() == content

    Path(target).parent.mkdir(exist_ok=True)
    assert is_refused(b"mine")
    assert detect(*arguments.split(), "--overwrite").returncode == 0
    assert detect(*arguments.split()).returncode == 0
    assert is_refused(Path(target).read_bytes() + b"corrected")


@pytest.mark.parametrize(
    "arguments",
    [
        "p --draw b/p",
        "p --crops b/p/crops",
        "p --having red --copy b/p",
        ". --draw b",
        "p/a.png --out b/p --format yolo",
    ],
)
def test_no_bare_picture_goes_among_blurred_copies(detect, photos, arguments):
    assert [detect(".", "--draw", "b").returncode, detect("p", "--blur", "b/p").returncode] == [0, 0]
    before = {path: path.read_bytes() for path in Path("b").rglob("*.*")}
    run = detect(*arguments.split())
    assert run.returncode == 2 and "holds blurred copies" in run.stderr
    assert {path: path.read_bytes() for path in Path("b").rglob("*.*")} == before
    assert detect("p", "--blur", "b/p", "--solid").returncode == 0


def test_resuming_spares_a_short_file_of_the_users(detect, photos):
    Path("f.csv").write_text("mine")
    assert detect("p", "--out", "f.csv", "--resume").returncode == 2
    assert Path("f.csv").read_text() == "mine"


def test_other_files_in_an_output_folder_are_no_obstacle(detect, photos):
    save("c/holiday.png-1-red.png")
    assert detect("p", "--crops", "c", "--draw", "c").returncode == 0


def test_a_marked_output_folder_is_left_out_of_later_searches(detect, photos):
    detect("p", "--draw", "p/out")
    for source in ("p", "p/**/*.png", "p/*/*.png p/a.png"):
        assert all("out" not in line["image"] for line in lines(detect(*source.split()).stdout))
    assert find_images("p") == [Path("p/a.png")]
    assert lines(detect("p/out").stdout)[0]["image"] == "p/out/a.png"


def test_convert_overwrites_only_its_own_conversion_of_the_same_set(detect, capsys):
    def convert(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["convert", *arguments, "--out", "all.json"])
        return stop.value.code

    for name in ("one", "two"):
        save(f"{name}/a.png", scene())
        Path(name, "a.csv").write_text(f"filename,class,xmin,ymin,xmax,ymax\na.png,{name},2,2,30,30\n")
    assert [convert("one"), convert("one"), convert("two")] == [0, 0, 2]
    assert "--overwrite" in capsys.readouterr().err
    assert detect("one", "--out", "all.json").returncode == 2
    assert json.loads(Path("all.json").read_text())["categories"][0]["name"] == "one"
    assert convert("two", "--overwrite") == 0
