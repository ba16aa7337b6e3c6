"""Running `detector detect` as a user would, and measuring it. Needs Linux or macOS."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "data" / "samples"
DETECT = [sys.executable, str(ROOT / "app.py"), "detect"]

# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, peak / 1e6]))
"""


class Cost(NamedTuple):
    """Of a whole command, start-up included. The megabytes are the peak resident memory."""

    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def measure(*arguments: object, command: Sequence[str] = DETECT) -> Cost:
    run = subprocess.run(
        [sys.executable, "-c", _METER, *command, *map(str, arguments)], capture_output=True, text=True
    )
    if run.returncode:
        raise SystemExit(run.stderr)
    return Cost(*json.loads(run.stdout))


def warm_up(model: str = "face") -> None:
    """Fill the compilers' caches, which only the first run ever pays for."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    measure(SAMPLES, "--model", model)


def head(side: int) -> Image.Image:
    """The astronaut's head with a little room round it."""
    with Image.open(SAMPLES / "astronaut.jpg") as photo:
        return photo.resize((side, side), Image.Resampling.LANCZOS, (135, 15, 315, 195))


def fill_folder(folder: Path, files: list[Path], count: int) -> Path:
    """Links to the files, over and over, a thousand to a subfolder."""
    for number in range(count):
        file = files[number % len(files)]
        link = folder / f"{number // 1000:04}" / f"IMG_{number:07}{file.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file.resolve())
    return folder
