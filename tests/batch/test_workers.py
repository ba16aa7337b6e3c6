import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from squares import ENVIRONMENT, lines, save, scene

from detector.batch import memory, remote
from detector.batch.job import Outcome
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.io.picture import Picture


def started_before_the_first_outcome(picture):
    started = []
    tasks = (Task(Source("a", "a"), number, picture=picture) for number in range(10_000))
    waiting = remote.Started(lambda: False, lambda: Outcome(None))
    task, _ = next(remote.hand_out(tasks, lambda task: started.append(task) or waiting, lambda: 16))
    assert task.frame == 0
    return len(started)


def test_only_a_few_tasks_are_ahead_and_fewer_if_their_frames_are_huge(monkeypatch):
    monkeypatch.setattr(remote, "pixel_budget", lambda: 250)
    assert 2 < started_before_the_first_outcome(None) < 100
    assert started_before_the_first_outcome(Picture(np.zeros(0), 10, 10)) == 3


def test_images_wait_for_memory_and_one_over_the_budget_runs_alone(monkeypatch):
    monkeypatch.setattr(memory, "pixel_budget", lambda: 100)
    in_work, seen, lock = [], [], threading.Lock()

    def work(pixels):
        with memory.reserving(pixels):
            with lock:
                in_work.append(pixels)
                seen.append(list(in_work))
            time.sleep(0.005)
            with lock:
                in_work.remove(pixels)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [40, 40, 500, 40, 70, 40] * 3))
    assert len(seen) == 18
    assert all(sum(sizes) <= 100 or sizes == [500] for sizes in seen)


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/a/b", "a/memory.max"),
        ("4:memory:/docker/x", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_memory_limits_the_workers(tmp_path, monkeypatch, own, file):
    for name, text in {"own": own, "a/b/memory.max": "max", file: 1 << 30}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "memory_limit", memory.memory_limit.__wrapped__)
    monkeypatch.setattr(memory, "core_count", lambda: 64)
    assert memory.affordable_jobs() == 3 and memory.pixel_budget() < 50_000_000


HOOKED = """
import os, signal, sys, time, warnings, squares, detector
from detector.batch import processes
from detector.cli import detect_plan, main

def is_first():
    try:
        return os.mkdir("first") is None
    except FileExistsError:
        return False

class Hooked(squares.SquareFinder):
    def detect(self, image, **settings):
        self.weights = bytes(1_000_000)  # more than a pipe holds
        if len(image) == 300:
            {hook}
        return super().detect(image, **settings)

{start}
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    processes.pixel_budget = lambda: 100_000
    processes.START_METHOD, detect_plan.load = "{method}", Hooked
    main(["detect", "p", "--jobs", "2"])
"""
DIE = "os.kill(os.getpid(), signal.SIGKILL)"
BOTH_METHODS = pytest.mark.parametrize("method", ["fork", "spawn"])


@pytest.fixture
def detect_with(tmp_path, monkeypatch):
    """Runs a fresh process, whose workers run the code `hook` before each of the two large images."""
    monkeypatch.chdir(tmp_path)
    for number in range(40):
        save(f"p/{number:02}.png", scene(size=(300, 300)) if number in (20, 24) else None)

    def run(method, hook="pass", start=""):
        Path("hooked.py").write_text(HOOKED.format(method=method, hook=hook, start=start))
        options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 120}
        return subprocess.run([sys.executable, "hooked.py"], **options)

    return run


@BOTH_METHODS
def test_a_file_that_kills_its_worker_costs_one_error_line(detect_with, method):
    save("p/24.png")
    Path("p/20.png").rename("p/00.png")  # not even the first is opened by the main process
    save("p/20.png")
    run = detect_with(method, DIE)
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert ["error" in line for line in lines(run.stdout)] == [number == 0 for number in range(40)]


def test_a_worker_that_is_killed_once_costs_nothing(detect_with):
    run = detect_with("fork", f"is_first() and {DIE}")
    assert run.returncode == 0 and len(lines(run.stdout)) == 40


def test_a_spawned_worker_that_is_killed_as_it_starts_costs_nothing(detect_with):
    run = detect_with("spawn", start=f"__name__ == '__main__' or (is_first() and {DIE})")
    assert run.returncode == 0 and len(lines(run.stdout)) == 40


def test_workers_that_never_start_end_the_run(detect_with):
    forked_or_spawned = f"os.register_at_fork(after_in_child=lambda: {DIE}); __name__ == '__main__' or {DIE}"
    run = detect_with("fork", start=forked_or_spawned)
    assert run.returncode == 2 and "--jobs 1" in run.stderr


def test_ctrl_c_during_a_fork_stops_the_run(detect_with):
    run = detect_with(
        "fork", start="os.register_at_fork(before=lambda: os.kill(os.getpid(), signal.SIGINT) or id(0))"
    )
    assert (run.returncode, run.stderr) == (130, "Stopped.\n")


@BOTH_METHODS
def test_processes_take_turns_at_huge_images_and_their_warnings_make_one_note(detect_with, method):
    # Making the folder fails if another worker is there too.
    hook = "os.mkdir('x'); time.sleep(0.1); os.rmdir('x'); warnings.warn('Big.', detector.DetectorWarning)"
    run = detect_with(method, hook)
    assert run.returncode == 0 and len(lines(run.stdout)) == 40
    assert run.stderr.count("Big.") == run.stderr.count("Note: Big.") == 1
