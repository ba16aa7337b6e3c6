import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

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
