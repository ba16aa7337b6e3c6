"""Twenty kills at random moments, each followed by --resume: python -m benchmarks.kills"""

import random
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.command import DETECT, fill_folder, head, measure, warm_up
from training import pages

KILLS = 20
IMAGES = 1000


def trial(images: Path, results: Path, chance: random.Random) -> None:
    measure(images, "--out", results)
    whole = results.read_bytes()
    results.unlink()
    command = [*DETECT, str(images), "--out", str(results), "--resume"]
    kills = 0
    # Moments are drawn by the bytes written, so that they spread over the job on a machine of any speed.
    for size in sorted(chance.randrange(len(whole) * 9 // 10) for _ in range(KILLS)):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            size = max(size, _size(results) + 1)
            while process.poll() is None and _size(results) < size:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.005))
            process.kill()
        kills += process.returncode < 0
    measure(images, "--out", results, "--resume")
    resumed = results.read_bytes()
    expected, got = Counter(whole.splitlines()), Counter(resumed.splitlines())
    lost, doubled = (expected - got).total(), (got - expected).total()
    print(f"{results.suffix}: {kills} kills, {lost} lines lost, {doubled} doubled, equal: {resumed == whole}")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


if __name__ == "__main__":
    with pages.recording("docs/archives.md", "benchmarks.kills"):
        warm_up()
        with tempfile.TemporaryDirectory() as name:
            head(64).save(Path(name, "head.jpg"))
            photos = fill_folder(Path(name, "photos"), [Path(name, "head.jpg")], IMAGES)
            for suffix in ("jsonl", "csv"):
                trial(photos, Path(name, f"found.{suffix}"), random.Random(suffix))
