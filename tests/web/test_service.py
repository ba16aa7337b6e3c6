"""`detector serve`, on a real socket."""

import http.client
import io
import json
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from squares import ENVIRONMENT, SquareFinder, scene, wait_until

from detector.cli import main
from detector.web.service import Answer, Limits, make_service

ROOT = Path(__file__).parents[2]
PHOTO = ROOT / "data/samples/three-people.jpg"


def png(left=8, size=(96, 64)):
    Image.fromarray(scene([(left, 8, 16)], size=size)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_it_answers_as_detect_does_on_loopback_and_refuses_a_huge_body_unread(capsys):
    with pytest.raises(SystemExit):
        main(["detect", str(PHOTO), "--min-size", "40"])
    command = [sys.executable, str(ROOT / "app.py"), "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            address = next(
                filter(None, (re.search(r"http://(127.0.0.1:\d+)", line) for line in process.stderr))
            )[1]
            with httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as client:
                answer = client.post(
                    "/detect", params={"name": str(PHOTO), "min_size": 40}, content=PHOTO.read_bytes()
                )
                assert answer.text == capsys.readouterr().out and len(Answer(**answer.json()).detections) == 3
                assert "/detect" in client.get("/openapi.json").json()["paths"]
            connection = http.client.HTTPConnection(address, timeout=60)
            connection.request("POST", "/detect", headers={"Content-Length": str(10**10)})
            assert "at most" in json.load(connection.getresponse())["error"]
            connection.close()
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", {"content": b""}, 400, "no bytes"),
        ("", {"content": b"junk"}, 400, "known format"),
        ("", {"content": png(size=(300, 300))}, 400, "limit of 10,000"),
        ("", {"content": iter([bytes(3000)] * 3)}, 413, "5,000 bytes"),
        ("", {"files": {"file": png()}}, 415, "--data-binary"),
        ("label=blue", {"content": png()}, 400, "no class 'blue'"),
        ("threshold=2", {"content": png()}, 422, "threshold"),
        ("treshold=0.2", {"content": png()}, 422, "treshold"),
    ],
    ids=str.split("empty junk pixels chunks form label range typo"),
)
def test_a_bad_request_is_explained_and_frees_its_place(query, body, status, words):
    with TestClient(make_service(SquareFinder(), Limits(1, 0, 5000, 10_000))) as client:
        answer = client.post(f"/detect?{query}", **body)
        assert answer.status_code == status and words in answer.json()["error"]
        assert client.post("/detect", content=png()).status_code == 200


def test_a_full_queue_sheds_load_and_each_answer_is_its_own():
    model, go = SquareFinder(), threading.Event()
    with (
        TestClient(make_service(model, Limits(2, 2, 5000, 10_000))) as client,
        ThreadPoolExecutor(4) as clients,
    ):
        model.detect = lambda *given, real=model.detect, **named: go.wait(60) and real(*given, **named)
        answers = clients.map(lambda left: client.post("/detect", content=png(left)), range(4))
        wait_until(lambda: client.get("/health").json()["requests"] == 4)
        shed = client.post("/detect", content=png())
        go.set()
        assert (shed.status_code, shed.headers["retry-after"]) == (503, "1")
        assert [answer.json()["detections"][0]["box"][0] for answer in answers] == [0, 1, 2, 3]
