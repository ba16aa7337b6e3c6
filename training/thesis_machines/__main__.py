"""Repeat the thesis's experiments on machines: python -m training.thesis_machines DATA --out FOLDER.

DATA holds raetsch/, usps/ and cbcl-faces/. The folder gets tables in results.md and a plot for each
claim. Every finished part is kept there as JSON, so a stopped run goes on where it was.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from training.thesis_machines import experiments, report
from training.thesis_machines.sets import RAETSCH_FILES, face_split, raetsch_splits, usps_splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("out/thesis-machines"))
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

    tables = report.tables(large, small, sweeps)
    (out / "results.md").write_text(tables, encoding="utf-8")
    report.plot_claims(sweeps, out)
    print(tables)


if __name__ == "__main__":
    main()
