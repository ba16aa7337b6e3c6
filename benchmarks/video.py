"""Frames a second with the person model on two cores, decoding included: python -m benchmarks.video DATA"""

import sys
import tempfile
from pathlib import Path

from benchmarks.command import fill_folder, measure, warm_up

REPEATS = 15


def main(data: Path) -> None:
    warm_up("person")
    with tempfile.TemporaryDirectory() as name:
        clips = fill_folder(Path(name, "clips"), [data / "video" / "tud-campus.mp4"], REPEATS)
        results = Path(name, "found.jsonl")
        for label, options in (("results only", []), ("with --draw", ["--draw", Path(name, "drawn")])):
            cost = measure(clips, "--model", "person", "--jobs", 2, "--out", results, *options)
            frames = results.read_bytes().count(b"\n")
            print(
                f"{label}: {frames} frames of 640×480 in {cost}: {frames / cost.seconds:.0f} frames a second"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
