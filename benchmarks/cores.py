"""One photo from the shell, and a folder on one core and on two: python -m benchmarks.cores DATA"""

import sys
import tempfile
from pathlib import Path

from benchmarks import pages
from benchmarks.command import SAMPLES, fill_folder, measure, warm_up
from detector.io.files import find_images

IMAGES = 2000


def main(data: Path) -> None:
    warm_up()
    print("one photo, the median of five:", sorted(measure(SAMPLES / "astronaut.jpg") for _ in range(5))[2])
    with tempfile.TemporaryDirectory() as name:
        folder = fill_folder(Path(name), find_images(data / "face-scenes" / "test" / "images"), IMAGES)
        one, two = (measure(folder, "--min-size", 30, "--jobs", jobs) for jobs in (1, 2))
    print(f"{IMAGES:,} photos, one core: {one}\n{IMAGES:,} photos, two cores: {two}")
    print(f"two cores are {one.seconds / two.seconds:.2f} times as fast")


if __name__ == "__main__":
    with pages.recording("docs/detecting.md", "benchmarks.cores"):
        main(Path(sys.argv[1]))
