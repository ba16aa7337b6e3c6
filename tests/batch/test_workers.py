import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from squares import ENVIRONMENT, lines, save, scene

from detector.batch import memory, workers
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


HOOKED = """
import os, signal, time, squares
from detector.batch import memory, processes
from detector.cli import detecting, main

class Hooked(squares.SquareFinder):
    def detect(self, image, **settings):
        if len(image) == 300:
            {hook}
        return super().detect(image, **settings)

memory.pixel_budget = processes.pixel_budget = lambda: 100_000
processes.START_METHOD, detecting.load = "fork", Hooked
main(["detect", "p", "--jobs", "3"])
"""


@pytest.fixture
def detect_with(tmp_path, monkeypatch):
    """Runs a fresh process, whose workers run the code `hook` before each of the four large images."""
    monkeypatch.chdir(tmp_path)
    for number in range(40):
        save(f"p/{number:02}.png", scene(size=(300, 300)) if 20 <= number < 24 else None)
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, "timeout": 120}
    return lambda hook: subprocess.run([sys.executable, "-c", HOOKED.format(hook=hook)], **options)


def test_a_file_that_kills_its_worker_costs_one_error_line(detect_with):
    run = detect_with("os.kill(os.getpid(), signal.SIGKILL)")
    assert run.returncode == 1
    assert ["error" in line for line in lines(run.stdout)] == [20 <= number < 24 for number in range(40)]


def test_processes_take_turns_at_images_that_fill_memory(detect_with):
    # Making the folder fails if another worker is there too.
    run = detect_with("os.mkdir('in use'); time.sleep(0.05); os.rmdir('in use')")
    assert run.returncode == 0 and len(lines(run.stdout)) == 40
