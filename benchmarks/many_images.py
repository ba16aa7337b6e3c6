"""How memory and time grow from 10,000 small images to 100,000: python -m benchmarks.many_images [COUNT]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.command import fill_folder, head, measure, warm_up
from training import pages


def main(count: int) -> None:
    warm_up()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        head(48).save(folder / "head.jpg")
        costs = []
        for size in (count // 10, count):
            images, results = (
                fill_folder(folder / str(size), [folder / "head.jpg"], size),
                folder / "found.jsonl",
            )
            costs.append(measure(images, "--out", results))
            assert results.read_bytes().count(b"\n") == size
            print(f"{size:,} images of 48×48: {costs[-1]}", flush=True)
    few, many = costs
    print(f"memory × {many.megabytes / few.megabytes:.2f}, time × {many.seconds / few.seconds:.1f}")


if __name__ == "__main__":
    with pages.recording("docs/archives.md", "benchmarks.many_images"):
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
