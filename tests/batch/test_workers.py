import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from squares import SquareFinder, lines, save, scene

from detector.batch import memory, processes, workers
from detector.batch.sources import Source
from detector.batch.tasks import Task
from detector.io.picture import Picture


def started_before_the_first_outcome(picture):
    started = []
    tasks = (Task(Source("a", "a"), number, picture=picture) for number in range(10_000))
    task, _ = next(workers.in_order(tasks, lambda task: started.append(task) or (lambda: None), lambda: 2))
    assert task.frame == 0
    return len(started)


def test_only_a_few_tasks_are_ahead_and_fewer_if_their_frames_are_huge(monkeypatch):
    monkeypatch.setattr(workers, "pixel_budget", lambda: 250)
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


@pytest.fixture
def detect_with(detect, monkeypatch):
    """Runs on worker processes, which call `hook` before each of the four large images."""
    monkeypatch.setattr(processes, "START_METHOD", "fork")
    for number in range(40):
        save(f"p/{number:02}.png", scene(size=(300, 300)) if 20 <= number < 24 else None)

    def run(hook):
        real = SquareFinder.detect

        def hooked(self, image, **settings):
            if len(image) == 300:
                hook()
            return real(self, image, **settings)

        monkeypatch.setattr(SquareFinder, "detect", hooked)
        return detect("p", "--jobs", 3)

    return run


def test_a_file_that_kills_its_worker_costs_one_error_line(detect_with):
    run = detect_with(lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert run.returncode == 1
    assert ["error" in line for line in lines(run.stdout)] == [20 <= number < 24 for number in range(40)]


def test_processes_take_turns_at_images_that_fill_memory(detect_with, monkeypatch):
    for module in (memory, processes):
        monkeypatch.setattr(module, "pixel_budget", lambda: 100_000)

    def alone():
        Path("in use").mkdir()  # raises if another worker is here too
        time.sleep(0.05)
        Path("in use").rmdir()

    assert detect_with(alone).returncode == 0
