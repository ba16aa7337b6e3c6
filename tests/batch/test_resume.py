import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from squares import (
    SquareFinder,
    line_count,
    lines,
    save,
    save_pages,
    save_video,
    scene,
    start,
    visible,
    wait_until,
)

from detector.io.ownership import LEDGER
from detector.io.results.lines import Csv, JsonLines


@pytest.fixture
def archive(detect):
    for number in range(40):
        save(f"p/{number:02}.png", scene([(number, 8, 16)], [(70, 40, 10)] * (number % 2)))


@pytest.mark.parametrize("name", ["f.jsonl", "f.csv"])
def test_a_file_cut_anywhere_resumes_to_the_same_bytes(detect, name):
    for odd in ("a.png", '=b,"\n.png', "'=c.png", os.fsdecode(b"\xe9.png")):
        save(odd, scene([(8, 8, 16)], [(40, 8, 10)]))
    Path("broken.png").touch()
    save_video("clip.avi", 5)
    save_pages("pages.tif", 3)
    arguments = (".", "--out", name, "--counts", "n.csv", "--every", 2, "--jobs", 1)
    first = detect(*arguments)
    whole, counts = Path(name).read_bytes(), Path("n.csv").read_bytes()
    line_ends = [index + 1 for index, byte in enumerate(whole) if byte == 10]
    for size in sorted({*range(0, len(whole), 61), *line_ends, *(end - 1 for end in line_ends)}):
        os.truncate(name, size)
        again = detect(*arguments, "--resume")
        assert (again.returncode, again.stderr) == (1, first.stderr)
        assert (Path(name).read_bytes(), Path("n.csv").read_bytes()) == (whole, counts)


def test_only_the_last_result_is_done_again(detect, monkeypatch):
    save("a.png")
    save_video("clip.avi", 9)
    detect(".", "--out", "f.jsonl")
    calls, real = [], SquareFinder.detect
    monkeypatch.setattr(
        SquareFinder, "detect", lambda *given, **named: calls.append(1) or real(*given, **named)
    )
    assert detect(".", "--out", "f.jsonl", "--resume", "--jobs", 1).returncode == 0
    assert len(calls) == 1


def test_a_drawn_video_is_made_again_from_its_start(detect):
    save_video("clip.avi", 9)
    detect("clip.avi", "--out", "f.jsonl", "--draw", "out")
    whole = Path("f.jsonl").read_bytes()
    os.truncate("f.jsonl", len(whole) // 2)
    Path("out/clip.avi.mp4").unlink()
    detect("clip.avi", "--out", "f.jsonl", "--draw", "out", "--resume")
    assert Path("f.jsonl").read_bytes() == whole
    assert len(lines(detect("out").stdout)) == 9


def test_new_files_are_added_and_deleted_ones_stay(detect):
    for name in "bcd":
        save(f"p/{name}.png")
    detect("p", "--out", "f.jsonl")
    Path("p/b.png").rename("p/a.png")
    detect("p", "--out", "f.jsonl", "--resume")
    assert [line["image"][2] for line in lines(Path("f.jsonl").read_text())] == list("bcda")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("p --model other", "another model. To go on, give --model"),
        ("p --threshold 0.1", "another --threshold"),
        ("p --draw d", "another --draw"),
        ("p/00.png", "p/01.png, which is not among"),
    ],
)
def test_another_job_is_refused(detect, archive, arguments, words):
    detect("p", "--out", "f.jsonl")
    before = Path("f.jsonl").read_bytes()
    run = detect(*arguments.split(), "--out", "f.jsonl", "--resume")
    assert run.returncode == 2 and words in run.stderr
    assert Path("f.jsonl").read_bytes() == before


@pytest.mark.parametrize("damage", [b"[1]\n", b"\xff\n", b'{"image": []}\n'])
@pytest.mark.parametrize(("name", "header"), [("f.jsonl", JsonLines.header), ("f.csv", Csv(False).header)])
def test_a_damaged_or_foreign_file_is_refused(detect, name, header, damage):
    save("a.png")
    Path(name).write_bytes(header + damage)
    assert "says how it was made" in detect("a.png", "--out", name, "--resume").stderr
    detect("a.png", "--out", name, "--overwrite")
    Path(name).write_bytes(header + damage)
    assert "damaged" in detect("a.png", "--out", name, "--resume").stderr


def test_ctrl_c_and_kills_lose_and_double_nothing(detect, archive):
    expected = detect("p").stdout
    arguments = ("p", "--out", "f.jsonl", "--resume", "--jobs", 2, "--draw", "out")
    for goal, how in ((3, signal.SIGKILL), (9, signal.SIGINT), (15, signal.SIGKILL)):
        process = start(*arguments, delay=0.1)
        wait_until(lambda goal=goal: line_count("f.jsonl") >= goal)
        process.send_signal(how)
        errors = process.communicate()[1]
        if how == signal.SIGINT:
            assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert line_count("f.jsonl") < 40
    assert detect(*arguments).returncode == 0
    assert Path("f.jsonl").read_text() == expected
    assert sorted(path.name for path in Path("out").iterdir()) == [LEDGER, *visible("p")]


@pytest.mark.parametrize(("out", "others"), [("f.jsonl", ["--counts n.csv", "--out n.csv"]), ("f.json", [])])
def test_a_second_run_on_the_same_file_is_refused(detect, archive, out, others):
    process = start("p", "--out", out, "--counts", "n.csv", "--draw", "d", "--jobs", 1, delay=0.5)
    wait_until(Path("d/00.png").exists)
    runs = [detect("p", *arguments.split()) for arguments in (f"--out {out}", *others)]
    process.kill()
    process.communicate()
    assert all(run.returncode == 2 and "Another run" in run.stderr for run in runs)
    assert detect("p", "--out", out, "--counts", "n.csv").returncode == 0
    assert list(Path().glob(".partial*")) == []


@pytest.mark.parametrize(("name", "numbers"), [("f.jsonl", [0, 2, 3]), ("f.csv", [1, 4, 5])])
@pytest.mark.parametrize("fault", ["failed", "replaced", "copy deleted", "crop deleted"])
def test_what_no_longer_holds_is_done_again_in_its_place(detect, monkeypatch, name, numbers, fault):
    for number in range(6):
        save(f"p/{number}.png", scene([(number, 8, 16)]))
    arguments = ("p", "--draw", "d", "--crops", "c", "--counts", "n.csv", "--jobs", 1, "--out")
    for number in numbers if fault == "failed" else ():
        Path(f"p/{number}.png").rename(f"{number}.away")
        Path(f"p/{number}.png").symlink_to(f"../{number}.back")  # as onto a drive that is unplugged
    detect(*arguments, name)
    for number in numbers:
        if fault == "failed":
            Path(f"{number}.away").rename(f"{number}.back")
        elif fault == "replaced":
            os.utime(save(f"p/{number}.png", scene([(50, 30, 20)])), (1e9, 1e9))
        else:
            Path(f"d/{number}.png" if fault == "copy deleted" else f"c/{number}.png-1-red.png").unlink()
    calls, real = [], SquareFinder.detect
    monkeypatch.setattr(
        SquareFinder, "detect", lambda *given, **named: calls.append(1) or real(*given, **named)
    )
    assert detect(*arguments, name, "--resume").returncode == 0
    assert len(calls) <= len(numbers) + 2  # the last image, and the question whether there are landmarks
    assert len(visible("d")) == len(visible("c")) == 6
    calls.clear()
    detect(*arguments, name, "--resume")
    assert len(calls) <= 2
    counts = Path("n.csv").read_bytes()
    detect(*arguments, f"whole-{name}")
    assert (Path(name).read_bytes(), counts) == (
        Path(f"whole-{name}").read_bytes(),
        Path("n.csv").read_bytes(),
    )


def test_resuming_removes_only_the_crops_that_no_longer_hold(detect):
    save("p/a.png", scene([(8, 8, 16), (40, 8, 16)], [(70, 8, 16)]))
    save_video("p/v.avi", 3)
    detect("p", "--crops", "c", "--out", "f.csv")
    save("p/a.png", scene(green=[(70, 8, 16)]))
    assert detect("p", "--crops", "c", "--out", "f.csv", "--resume").returncode == 0
    assert visible("c") == ["a.png-1-green.png", *(f"v.avi-frame00000{n}-1-red.jpg" for n in range(3))]


def test_tracks_and_events_resume_to_the_same_bytes(detect):
    for name in "ab":
        save_video(f"p/{name}.mp4", 20)
    arguments = ("p", "--out", "f.csv", "--line", "30,0,30,64", "--events", "e.csv")
    first = detect(*arguments)
    whole, events = Path("f.csv").read_bytes(), Path("e.csv").read_bytes()
    assert events.count(b"cross,right") == 2
    for share in (0.3, 0.8):
        os.truncate("f.csv", int(share * len(whole)))
        assert detect(*arguments, "--resume").stderr == first.stderr
        assert (Path("f.csv").read_bytes(), Path("e.csv").read_bytes()) == (whole, events)


@pytest.mark.parametrize("suffix", ["jpg", "bmp", "png", "tif", "gif"])
def test_a_copy_that_does_not_fit_is_not_left_cut_short(detect, suffix):
    save(f"a.{suffix}", np.random.default_rng(0).integers(0, 40, (100, 100, 3), np.uint8))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        run = detect(f"a.{suffix}", "--draw", "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.returncode == 2 and f"Cannot write out/a.{suffix}" in run.stderr
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize(("source", "failing"), [("p", "f.csv"), ("clip.mp4", "clip.mp4")])
def test_a_full_disk_stops_the_run_and_it_resumes(detect, archive, source, failing):
    save_video("clip.mp4", 20)
    detect(source, "--out", "whole.csv")
    arguments = (source, "--out", "f.csv", "--draw", "out", "--resume")
    process = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500)))
    errors = process.communicate()[1]
    assert process.returncode == 2 and failing in errors and "--resume" in errors
    assert not Path("out/clip.mp4").exists()
    assert detect(*arguments).returncode == 0
    assert Path("f.csv").read_bytes() == Path("whole.csv").read_bytes()
