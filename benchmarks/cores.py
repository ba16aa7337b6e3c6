"""One photo from the shell, and a folder on one core and on two: python -m benchmarks.cores DATA [YUNET]

YUNET is the file yunet_n_640_640.onnx, for the time of a bare script beside ours.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.command import SAMPLES, fill_folder, measure, warm_up
from detector.io.files import find_images
from training import pages

IMAGES = 2000
BARE_SCRIPT = """
import sys, cv2, onnxruntime
pixels = cv2.dnn.blobFromImage(cv2.imread(sys.argv[2]), size=(640, 640))
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {session.get_inputs()[0].name: pixels})
"""


def main(data: Path, yunet: str | None = None) -> None:
    warm_up()
    photo = SAMPLES / "astronaut.jpg"
    print("one photo, the median of five:", ours := sorted(measure(photo) for _ in range(5))[2])
    if yunet:
        bare = sorted(measure(yunet, photo, command=[sys.executable, "-c", BARE_SCRIPT]) for _ in range(5))[2]
        print(f"a bare script with YuNet: {bare}; ours takes {ours.seconds / bare.seconds:.2f} times as long")
    with tempfile.TemporaryDirectory() as name:
        folder = fill_folder(Path(name), find_images(data / "face-scenes" / "test" / "images"), IMAGES)
        one, two = (measure(folder, "--min-size", 30, "--jobs", jobs) for jobs in (1, 2))
    print(f"{IMAGES:,} photos, one core: {one}\n{IMAGES:,} photos, two cores: {two}")
    print(f"two cores are {one.seconds / two.seconds:.2f} times as fast")


if __name__ == "__main__":
    with pages.recording("docs/detecting.md", "benchmarks.cores"):
        main(Path(sys.argv[1]), *sys.argv[2:3])
