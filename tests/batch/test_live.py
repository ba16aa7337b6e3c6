"""Standard input and streams, through pipes and a server on loopback."""

import base64
import errno
import io
import itertools
import re
import signal
import subprocess
import threading
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import av
import pytest
from clips import decode, moving_square, save_clip
from squares import line_count, lines, start, wait_until

from detector.io.live import without_secrets
from detector.io.video import open_container


def transport_stream(count, rate=10):
    return save_clip(io.BytesIO(), moving_square(count, noise=40), rate=rate, format="mpegts").getvalue()


@contextmanager
def serving(*bodies, has_length=False):
    """Answers one request with each body, and then refuses. Gives its URL and the passwords it got."""
    waiting, passwords = list(bodies), []

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            if "Authorization" not in self.headers:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
            elif not waiting:
                self.send_error(503)
            else:
                passwords.append(base64.b64decode(self.headers["Authorization"].split()[1]))
                self.send_response(200)
                if has_length:
                    self.send_header("Content-Length", str(len(waiting[0])))
                self.end_headers()
                self.wfile.write(waiting.pop(0))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://me:hunter2@127.0.0.1:{server.server_port}/live?token=hunter2", passwords
        finally:
            server.shutdown()
            thread.join()


def test_a_broken_stream_is_reopened_and_its_password_goes_nowhere_else(detect):
    with serving(transport_stream(10, rate=1), transport_stream(8, rate=1)) as (url, passwords):
        run = detect(url, "--out", "f.jsonl", "--blur", "out", "--counts", "n.csv", "--reconnect", 0.6)
        refused = detect(url)
    *frames, last = lines(Path("f.jsonl").read_text())
    assert passwords == [b"me:hunter2"] * 2
    assert [line["frame"] for line in frames] == list(range(18))
    assert decode("out/stream.mp4")[0] == pytest.approx([line["time"] for line in frames], abs=0.002)
    assert (run.returncode, run.stderr.count("reopening")) == (1, 2) and "--reconnect" in last["error"]
    assert refused.returncode == 2 and "Cannot read http://127.0.0.1" in refused.stderr
    written = b"".join(path.read_bytes() + bytes(path) for path in Path().rglob("*") if path.is_file())
    assert "hunter2" not in run.stderr + refused.stderr + refused.stdout + written.decode("latin-1")


def test_a_recording_that_is_served_ends_at_its_end(detect):
    recording = Path(save_clip("v.mkv", moving_square(12))).read_bytes()
    with serving(recording, has_length=True) as (url, _):
        run = detect(url)
    assert (run.returncode, len(lines(run.stdout))) == (0, 12)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://admin:p@ss/w#rd@cam:554/1", "rtsp://cam:554/1"),
        ("http://cam/v.cgi?user=me&PWD=x1&rate=5", "http://cam/v.cgi?***"),
        ("http://cam/v?loginuse=me&loginpas=x1&pw=x2", "http://cam/v?***"),
        ("rtmp://cam/live?x1", "rtmp://cam/live?***"),
        ("rtsp://me:x?1@cam/1", "rtsp://***"),
        ("rtsp://cam/user=me_password=x1_channel=1", "rtsp://cam/user=***"),
        ("http://cam/v?password=a@b", "http://***"),
    ],
)
def test_secrets_are_taken_out_of_urls(url, shown):
    assert without_secrets(url) == shown


def test_a_slow_run_drops_frames_of_a_pipe_and_says_how_many(detect):
    process = start("-", "--jobs", 1, delay=0.1, stdin=subprocess.PIPE, text=False)
    printed, said = process.communicate(transport_stream(100, rate=100))
    numbers = [line["frame"] for line in lines(printed)]
    dropped = int(re.search(rb"Dropped (\d+) of 100 frames", said)[1])
    assert process.returncode == 0 and dropped > 0
    assert len(numbers) + dropped == 100 and numbers == sorted(numbers) and numbers[-1] == 99


def test_results_come_while_a_pipe_is_open_and_ctrl_c_finishes_the_files(detect):
    arguments = ("-", "--out", "f.jsonl", "--draw", "out", "--line", "20,0,20,64", "--events", "e.csv")
    with start(*arguments, stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(transport_stream(35, rate=2))
        process.stdin.flush()
        wait_until(lambda: line_count("e.csv") == 2 and line_count("f.jsonl") >= 20)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Line 1, red: 0 left, 1 right." in process.stderr.read()
    assert len(decode("out/stdin.mp4")[0]) == line_count("f.jsonl")


def test_a_camera_number_opens_that_camera(detect, monkeypatch):
    asked = []
    monkeypatch.setattr("detector.io.live._camera", lambda number: asked.append(number) or {"file": "v.mkv"})
    missing = detect("3")
    assert missing.returncode == 2 and "camera" in missing.stderr
    save_clip("v.mkv", moving_square(3))
    assert [line["image"] for line in lines(detect("3").stdout)] == ["3"] * 3 and asked == ["3", "3"]


def test_a_camera_that_has_no_frame_ready_is_asked_again(detect, monkeypatch):
    class Hesitant:
        def __init__(self):
            self.real = open_container("v.mkv")
            self.packets = self.real.demux()

        def __getattr__(self, name):
            return getattr(self.real, name)

        def demux(self):
            yield from (ready := list(itertools.islice(self.packets, 1)))
            if ready:
                raise av.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

    save_clip("v.mkv", moving_square(8))
    monkeypatch.setattr("detector.io.live.open_container", lambda **settings: nullcontext(Hesitant()))
    run = detect("0")
    assert (run.returncode, len(lines(run.stdout))) == (0, 8) and "reopening" not in run.stderr
