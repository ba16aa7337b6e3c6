"""False alarms on empty scenes at the default threshold: python -m benchmarks.false_alarms DATA."""

import argparse
from pathlib import Path

from detector.io.files import find_images
from detector.model import load
from training import pages

EMPTY_SCENES = {"face": "non-face-scenes", "person": "person-free-scenes"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="rewrite the table in the docs")
    options, rows = parser.parse_args(), []
    for name, folder in EMPTY_SCENES.items():
        model, paths = load(name), list(find_images(options.data / folder / "images"))
        alarmed = [
            path.name for path, found in zip(paths, model.detect_many(paths), strict=True) if len(found)
        ]
        print(name, *alarmed)
        rows.append(
            (
                name,
                model.thresholds[name],
                folder,
                len(paths),
                f"{len(alarmed)} ({len(alarmed) / len(paths):.1%})",
            )
        )
    table = pages.table(("model", "default threshold", "set", "scenes", "with a false alarm"), rows)
    pages.publish("docs/performance.md", "benchmarks.false_alarms", table, options.write)


if __name__ == "__main__":
    main()
