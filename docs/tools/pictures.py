"""Draws the pictures of the README and the guides: python -m docs.tools.pictures."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import detector
from benchmarks.command import DETECT

ROOT = Path(__file__).parents[2]
HEIGHT = 300


def save_row(name: str, pictures: Iterable[np.ndarray]) -> None:
    images = [Image.fromarray(picture) for picture in pictures]
    resized = [image.resize((image.width * HEIGHT // image.height, HEIGHT)) for image in images]
    row = np.hstack([np.pad(image, [(0, 0), (3, 3), (0, 0)], constant_values=255) for image in resized])
    Image.fromarray(row).save(ROOT / f"docs/images/{name}.jpg", quality=85)


def counted() -> Iterable[np.ndarray]:
    """Frames of the animation that the guide to counting makes."""
    person = Image.fromarray(skimage.data.astronaut()).resize((260, 260))
    model, tracker, line = (
        detector.load("person"),
        detector.Tracker(rate=10),
        detector.Line((0.5, 0), (0.5, 1)),
    )
    for number in range(20):
        frame = Image.new("RGB", (640, 360), "grey")
        frame.paste(person, (20 * number, 100))
        people = tracker.update(model.detect(frame), np.asarray(frame))
        if number in (4, 17):
            yield detector.draw(frame, people, regions=[line])


def hidden(photos: list[Path]) -> Iterable[np.ndarray]:
    """The command's own copies, since it hides more than plain detection finds."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*DETECT, *photos, "--blur", folder], check=True)
        yield from (np.asarray(Image.open(Path(folder, photo.name))) for photo in photos)


def main() -> None:
    photos = [ROOT / f"data/samples/{name}.jpg" for name in ("astronaut", "camera")]
    face, coins = detector.load("face"), detector.train(ROOT / "data/labelled")
    both = detector.Detector.combine([face, detector.load("everyday")])
    save_row(
        "found", (detector.draw(photo, both.detect(photo)) for photo in [*photos, skimage.data.chelsea()])
    )
    save_row("hidden", hidden(photos))
    save_row("counted", counted())
    tests = sorted(ROOT.glob("data/labelled/test/*.jpg"))[:3]
    save_row("coins", (detector.draw(photo, coins.detect(photo)) for photo in tests))


if __name__ == "__main__":
    main()
