import json
import os
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import joblib
import pytest
import shapes
from squares import ENVIRONMENT, line_count, save, save_video, scene, visible, wait_until

import detector
from detector.batch.cluster import cluster_backend

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers, as processes on loopback, in a folder of their own."""
    folder = tmp_path_factory.mktemp("cluster")
    environment = ENVIRONMENT | {"SQUARES_DELAY": "0.02", "SQUARES_ARRIVALS": str(folder / "arrivals")}
    processes = []

    def launch(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL))

    try:
        launch("scheduler", "--port", "0", "--scheduler-file", "address")
        wait_until(lambda: (folder / "address").exists() and (folder / "address").read_text().endswith("}"))
        address = json.loads((folder / "address").read_text())["address"]
        for _ in range(2):
            launch("worker", address, "--nthreads", "1", "--no-nanny")
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, workers=processes[1:], arrivals=folder / "arrivals")
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_joblib_loops_run_on_the_workers(cluster):
    with cluster_backend(cluster.address):
        used = joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(8))
    assert set(used) <= {worker.pid for worker in cluster.workers}


def test_a_comparison_on_the_cluster_equals_a_local_one(cluster, monkeypatch, quick_training):
    monkeypatch.setattr("detector.comparison.splitting._TRAINING_NEGATIVES", 200)
    monkeypatch.setattr("detector.comparison.splitting._TEST_NEGATIVES", 300)

    def scores():
        options = {"features": "haar", "classifier": "svm:C=1,vcc:members=3:C=1", "select": [20]}
        results = detector.compare(shapes.scenes(6), window=(12, 12), detectors=0, **options).results
        return {result.run.setup: result.run.scores.tolist() for result in results}

    with cluster_backend(cluster.address), distributed.get_task_stream() as stream:
        remote = scores()
    assert any("_on_one_thread" in str(task["key"]) for task in stream.data)
    assert remote == scores()


def test_killing_a_worker_midway_changes_nothing(detect, cluster):
    for number in range(70):
        save(f"p/{number}.png", scene([(number, 8, 16)]))
    save_video("p/3.mp4", 6)
    Path("p/broken.png").touch()
    detect("p", "--out", "local.jsonl", "--draw", "local", "--track")
    lines_at_kill = []

    def kill():
        wait_until(lambda: line_count("f.jsonl") >= 10)
        cluster.workers[0].kill()
        lines_at_kill.append(line_count("f.jsonl"))

    threading.Thread(target=kill, daemon=True).start()
    run = detect("p", "--out", "f.jsonl", "--draw", "remote", "--track", "--scheduler", cluster.address)
    assert run.returncode == 1, run.stderr
    assert lines_at_kill[0] < 70
    assert Path("f.jsonl").read_bytes() == Path("local.jsonl").read_bytes()
    assert all(
        Path("local", name).read_bytes() == Path("remote", name).read_bytes() for name in visible("local")
    )
    arrivals = Counter(map(int, cluster.arrivals.read_text().split()))
    assert [arrivals[worker.pid] for worker in cluster.workers] == [1, 1]


def test_without_the_extra_the_error_names_it_and_results_stay(detect, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    save("a.png")
    Path("f.jsonl").write_text("earlier")
    run = detect("a.png", "--out", "f.jsonl", "--scheduler", "unused", "--overwrite")
    assert run.returncode == 2 and "kernel-detector[cluster]" in run.stderr
    assert Path("f.jsonl").read_text() == "earlier"
