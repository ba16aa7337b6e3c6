"""Eight representations on all of the CBCL faces: python -m benchmarks.comparing DATA

It times the whole command, report included. Needs Linux or macOS.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from training import pages

NAMES = ["pixels", "pca", "haar", "fisher"]


def main(data: Path) -> None:
    faces, features = data / "cbcl-faces", ",".join([*NAMES, *(f"equalize+{name}" for name in NAMES)])
    command = [sys.executable, str(Path(__file__).parents[1] / "app.py"), "compare", str(faces / "train.npz")]
    command += [
        "--test",
        str(faces / "test.npz"),
        "--features",
        features,
        "--classifier",
        "svm",
        "--jobs",
        "2",
    ]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*command, "--report", folder], check=True)
        seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"{seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, {megabytes:.0f} MB")


if __name__ == "__main__":
    with pages.recording("docs/comparing.md", "benchmarks.comparing"):
        main(Path(sys.argv[1]))
