import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from detector.cli import app, main
from detector.io.labels.reading import read_dataset
from tests.web.support import Tab, box

APP = Path(__file__).parents[2] / "app.py"


@contextmanager
def running(folder):
    command = [sys.executable, APP, "app", folder, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", line := process.stderr.readline())
            assert address, line + process.communicate(timeout=600)[1]
            with httpx.Client(base_url=address.group(), trust_env=False, timeout=600) as http:
                yield process, Tab(http)
        finally:
            process.kill()


def test_a_kill_loses_no_label_and_leaves_no_job_behind(folder, truth):
    with running(folder) as (process, tab):
        tab.finish(truth)
        assert tab.http.post("/api/train", json={}).is_success
        tab.save("00.png", boxes=[box([1, 2, 30, 40])], done=True)
        process.kill()
        process.stderr.read()  # the job shares this pipe, so it closes when both have gone
    assert not (folder / "workbench.safetensors").exists()
    saved = {image.name: image.xyxy.tolist() for image in read_dataset(folder / "workbench.json").images}
    assert saved == truth | {"00.png": [[1, 2, 30, 40]]}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signal")
def test_ctrl_c_stops_it_quietly(folder, truth):
    with running(folder) as (process, _):
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == ""
        assert process.wait() == 130


def failure(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["app", *map(str, arguments), "--no-browser"])
    assert stop.value.code == 2
    return capsys.readouterr().err


def test_what_keeps_it_from_starting_is_explained(folder, truth, capsys, monkeypatch):
    assert "no folder" in failure(capsys, folder / "00.png", "--port", 0)
    assert "no model" in failure(capsys, folder, "--model", "cone", "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in failure(capsys, folder, "--port", taken.getsockname()[1])
    monkeypatch.setattr(app, "find_spec", lambda name: None)
    assert "kernel-detector[app]" in failure(capsys, folder)


def test_it_listens_on_loopback_and_steps_aside_for_another(monkeypatch):
    from detector.web import server

    with server.listen(0) as first:
        monkeypatch.setattr(server, "USUAL_PORT", first.getsockname()[1])
        with server.listen(None) as second:
            assert first.getsockname()[0] == second.getsockname()[0] == "127.0.0.1"
