"""How soon the workbench answers, in a real browser: python -m benchmarks.workbench [PHOTOS]

PHOTOS is a folder, by default the samples. Its first photos are resized to 2 megapixels and linked into a
folder of 10,000, with three labelled boxes on each. It needs Playwright, and chromium on the PATH.
"""

import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.command import ROOT, SAMPLES
from detector.io.files import find_images
from detector.io.images import read_image
from training import pages

PIXELS, IMAGES, PHOTOS, TRIALS = 2_000_000, 10_000, 10, 10

SHOWS_RESULT = """name => document.querySelector("#image-name").textContent === name
    && !document.querySelector("#picture").hidden
    && !document.querySelector("#found").textContent.includes("Looking")"""
SHOWS_THUMBNAILS = """name => document.querySelector(`.tile[title="${name}"]`)
    && [...document.querySelectorAll(".tile img")].every(image => image.naturalWidth)"""
SECONDS_TO_SAVE = """() => new Promise(resolve => {
    const [status, start] = [document.querySelector("#saved"), performance.now()];
    const stop = () => status.textContent === "Saved" && resolve((performance.now() - start) / 1000);
    new MutationObserver(stop).observe(status, {childList: true});
    const nudge = {key: "ArrowRight", shiftKey: true, bubbles: true};
    document.body.dispatchEvent(new KeyboardEvent("keydown", nudge));
})"""


def fill_folder(folder: Path, sources: list[Path]) -> None:
    images, boxes = [], []
    for number in range(IMAGES):
        path = folder / f"{number:05}.jpg"
        if number < len(sources):
            photo = Image.fromarray(read_image(sources[number]))
            zoom = math.sqrt(PIXELS / photo.width / photo.height)
            photo.resize((round(photo.width * zoom), round(photo.height * zoom))).save(path, quality=90)
        else:
            os.link(folder / f"{number % len(sources):05}.jpg", path)
        images.append({"id": number, "file_name": path.name})
        boxes += [{"image_id": number, "category_id": 1, "bbox": [x, 50, 90, 90]} for x in (50, 200, 350)]
    (folder / "labels.json").write_text(json.dumps({"images": images, "annotations": boxes}))


def seconds(page: Page, action: Callable[[], object], condition: str, name: str = "") -> float:
    start = time.perf_counter()
    action()
    page.wait_for_function(condition, arg=name)
    return time.perf_counter() - start


def report(what: str, times: list[float]) -> None:
    print(f"{what}: median {statistics.median(times):.3f} s, slowest {max(times):.3f} s, of {len(times)}")


def measure(page: Page, address: str, folder: Path, start: float) -> None:
    seconds(page, partial(page.goto, f"{address}#label"), SHOWS_THUMBNAILS, "00000.jpg")
    print(f"from the command to a screen of thumbnails: {time.perf_counter() - start:.2f} s")
    page.wait_for_selector(".box.own")
    print(f"from the command to all {IMAGES:,} images' labels: {time.perf_counter() - start:.2f} s")
    to_end = partial(page.eval_on_selector, "#scroller", "node => node.scrollTop = node.scrollHeight")
    jumping = seconds(page, to_end, SHOWS_THUMBNAILS, f"{IMAGES - 1:05}.jpg")
    print(f"jumping to the last thumbnails: {jumping:.2f} s")
    page.keyboard.press("n")
    report("from a nudge of a box to Saved", [page.evaluate(SECONDS_TO_SAVE) for _ in range(TRIALS)])

    # The thumbnails are searched meanwhile, as they would be for a user. No trial's result is known before.
    seconds(page, partial(page.click, "nav >> text=Browse"), SHOWS_RESULT, "00000.jpg")
    dropped = [f"{number:05}.jpg" for number in range(1, TRIALS + 1)]
    drop = partial(page.set_input_files, "#photo-file")
    report(
        "a dropped 2-megapixel photo, to its boxes",
        [seconds(page, partial(drop, folder / name), SHOWS_RESULT, name) for name in dropped],
    )


def main() -> None:
    sources = find_images(sys.argv[1] if sys.argv[1:] else SAMPLES)[:PHOTOS]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        fill_folder(Path(folder), sources)
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1366, "height": 700}, bypass_csp=True
        )
        page.set_default_timeout(300_000)
        command = [sys.executable, str(ROOT / "app.py"), "app", folder, "--port", "0", "--no-browser"]
        start = time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                said = server.stderr.readline() if server.stderr else ""
                address = re.search(r"http://\S+", said) or sys.exit(said)
                measure(page, address.group(), Path(folder), start)
            finally:
                server.terminate()


if __name__ == "__main__":
    with pages.recording("docs/workbench.md", "benchmarks.workbench"):
        main()
