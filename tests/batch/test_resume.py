import os
import resource
import signal
from pathlib import Path

import pytest
from squares import SquareFinder, line_count, lines, save, save_pages, save_video, scene, start, wait_until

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
    Path("out/clip.avi").unlink()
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
        ("p --model other", "another model"),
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
    detect("a.png", "--out", name)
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
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(
        path.name for path in Path("p").iterdir()
    )


def test_a_second_run_on_the_same_file_is_refused(detect, archive):
    process = start("p", "--out", "f.jsonl", "--jobs", 1, delay=0.5)
    wait_until(lambda: line_count("f.jsonl"))
    run = detect("p", "--out", "f.jsonl")
    process.kill()
    process.communicate()
    assert run.returncode == 2 and "Another run" in run.stderr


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
