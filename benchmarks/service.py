"""`detector serve` under twice as many clients as it has places: python -m benchmarks.service"""

import http.client
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.command import SAMPLES
from training import pages

JOBS, QUEUE, SECONDS = 2, 16, 15
PHOTOS = [path.read_bytes() for path in sorted(SAMPLES.glob("*.jpg"))]


def post(connection: http.client.HTTPConnection, photo: bytes) -> tuple[int, bytes]:
    connection.request("POST", "/detect", photo)
    answer = connection.getresponse()
    return answer.status, answer.read()


def load(address: str, server: psutil.Process) -> None:
    right = [post(http.client.HTTPConnection(address), photo) for photo in PHOTOS]

    def ask(which: int) -> Counter[str]:
        connection, tally, end = (
            http.client.HTTPConnection(address),
            Counter[str](),
            time.monotonic() + SECONDS,
        )
        while time.monotonic() < end:
            answer = post(connection, PHOTOS[which])
            tally["shed" if answer[0] == 503 else "right" if answer == right[which] else "wrong"] += 1
            time.sleep(0.2 * (answer[0] == 503))
        return tally

    count = 2 * (JOBS + QUEUE)
    with ThreadPoolExecutor(count) as clients:
        for step in (1, 2, 3):
            tally = sum(clients.map(ask, [number % len(PHOTOS) for number in range(count)]), Counter[str]())
            print(
                f"{count} clients, after {step * SECONDS} s: {tally['right'] / SECONDS:.0f} a second, "
                f"{tally['wrong']} wrong, {tally['shed']:,} shed, {server.memory_info().rss / 1e6:.0f} MB"
            )


if __name__ == "__main__":
    command = [sys.executable, "app.py", "serve", "--port=0", f"--jobs={JOBS}", f"--queue={QUEUE}"]
    with (
        pages.recording("docs/serving.md", "benchmarks.service"),
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            lines = (re.search(r"http://([\d.:]+)", line) for line in process.stderr or ())
            load(next(filter(None, lines))[1], psutil.Process(process.pid))
        finally:
            process.terminate()
