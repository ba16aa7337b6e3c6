"""Repeat the thesis's experiments on machines: python -m training.thesis_machines DATA --out FOLDER.

DATA holds raetsch/, usps/ and cbcl-faces/. It prints the tables, and the folder gets a plot for each
claim. Every finished part is kept there as JSON, so a stopped run goes on where it was.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from training import pages
from training.thesis_machines import experiments, report
from training.thesis_machines.sets import RAETSCH_FILES, face_split, raetsch_splits, usps_splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("out/thesis-machines"))
    parser.add_argument("--write", action="store_true", help="rewrite the tables and plots in the docs")
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    out.mkdir(parents=True, exist_ok=True)

    def kept(name: str, experiment: Callable[..., Any], *inputs: Any) -> Any:
        path = out / f"{name}.json"
        if not path.exists():
            print(f"Running {name}", flush=True)
            path.write_text(json.dumps(experiment(*inputs)))
        return json.loads(path.read_text())

    splits = {name: raetsch_splits(data, name, 50) for name in RAETSCH_FILES}
    large = {name: kept(f"large-{name}", experiments.large_subsamples, splits[name]) for name in splits}
    small = {
        name: kept(f"small-{name}", experiments.small_subsamples, splits[name][:20])
        for name in ("diabetes", "thyroid")
    }
    small |= kept("small-faces", experiments.small_subsamples_of_faces, *face_split(data))
    swept = {name: splits[name][:10] for name in splits} | {"USPS": usps_splits(data, 3)}
    sweeps = {name: kept(f"sweep-{name}", experiments.sweep_widths, swept[name]) for name in swept}

    for name, table in report.tables(large, small, sweeps).items():
        print(name)
        pages.publish("docs/thesis-machines.md", f"training.thesis_machines {name}", table, arguments.write)
    report.plot_claims(sweeps, pages.ROOT / "docs/plots" if arguments.write else out)


if __name__ == "__main__":
    main()
