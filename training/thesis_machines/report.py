"""Our figures beside the thesis's, as Markdown tables and plots."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from training import pages
from training.thesis_machines.experiments import LARGE_C, SMALL_C, Errors

Sweeps = dict[str, dict[str, Any]]
MACHINES = ("SVM", "VCC", "ACC")
SMALL_COLUMNS = ("VCC 10%", "VCC 5%", "VCC 1%", "ACC 10%", "ACC 5%", "ACC 1%", "SVM")
PUBLISHED_LARGE = {
    "breast": ((25.5, 4.3), (25.6, 4.5), (25, 4)),
    "thyroid": ((5.1, 2.5), (5.1, 2.1), (4.6, 2.7)),
    "diabetes": ((23, 1.6), (23.1, 1.4), (23, 1.8)),
    "heart": ((15.4, 3), (15.9, 3), (15.9, 3.2)),
}
PUBLISHED_SMALL = {
    "diabetes": (23.9, 26.2, None, 24.9, 24.5, None, 23),
    "thyroid": (6.5, 22.2, None, 4.6, 4.6, None, 5.1),
    "faces, held out": (0.2, 0.2, 0.5, 0.1, 0.2, 0.2, 0.1),
    "faces, test split": (None,) * 7,
}
COLOURS = {"SVM": "#0072b2", "VCC": "#d55e00", "ACC": "#009e73"}
STYLES = {"test": "-", "bound": "--", "validation": ":"}


def tables(large: dict[str, Errors], small: dict[str, Errors], sweeps: Sweeps) -> dict[str, str]:
    return {
        "large": _large_table(large),
        "small": _small_table(small),
        "claim 1": _tightness_table(sweeps),
        "claim 2": _tracking_table(sweeps),
        "claim 3": _sensitivity_table(sweeps),
    }


def plot_claims(sweeps: Sweeps, folder: Path) -> None:
    small, large = (f"free {SMALL_C}", f"C = {SMALL_C}"), (f"free {LARGE_C}", f"C = {LARGE_C}")
    offsets = [(f"none {SMALL_C}", "b = 0"), (f"free {SMALL_C}", "free b")]
    _plot(sweeps, offsets, MACHINES[:2], ["test", "bound"], folder / "bound-tightness.png")
    _plot(sweeps, [large], MACHINES[:2], list(STYLES), folder / "bound-at-large-c.png")
    _plot(sweeps, [small, large], MACHINES, ["test"], folder / "sensitivity-to-width.png")


def _large_table(large: dict[str, Errors]) -> str:
    rows = []
    for name, errors in large.items():
        rows.append([name])
        for machine, (mean, deviation) in zip(MACHINES, PUBLISHED_LARGE[name], strict=True):
            ours = np.array(errors[machine])
            mark = " (outside)" if abs(ours.mean() - mean) > deviation else ""
            rows[-1] += [f"{ours.mean():.1f} ± {ours.std(ddof=1):.1f}{mark}", f"{mean} ± {deviation}"]
    return _table([each for name in MACHINES for each in (name, "thesis")], rows)


def _small_table(small: dict[str, Errors]) -> str:
    def cell(errors: list[float] | None, published: float | None) -> str:
        return "–" if errors is None else f"{np.mean(errors):.1f}" + (f" ({published})" if published else "")

    rows = [
        [name, *map(cell, map(errors.get, SMALL_COLUMNS), PUBLISHED_SMALL[name])]
        for name, errors in small.items()
    ]
    return _table(SMALL_COLUMNS, rows)


def _tightness_table(sweeps: Sweeps) -> str:
    def gap(sweep: dict[str, Any], key: str) -> str:
        return (
            f"{np.abs(np.mean(np.subtract(sweep[f'{key} bound'], sweep[f'{key} test']), axis=0)).mean():.1f}"
        )

    keys = [f"{machine} {offset} {SMALL_C}" for offset in ("none", "free") for machine in MACHINES[:2]]
    rows = [[name, *(gap(sweep, key) for key in keys)] for name, sweep in sweeps.items()]
    return _table((f"{machine}, {b}" for b in ("b = 0", "free b") for machine in MACHINES[:2]), rows)


def _tracking_table(sweeps: Sweeps) -> str:
    def regret(sweep: dict[str, Any], key: str, measure: str) -> str:
        tests, guides = np.array(sweep[f"{key} test"]), np.array(sweep[f"{key} {measure}"])
        picked = np.average(tests, axis=1, weights=guides == guides.min(axis=1, keepdims=True))
        return f"{picked.mean() - tests.mean(axis=0).min():.1f}"

    ways = ((SMALL_C, "bound"), (LARGE_C, "bound"), (LARGE_C, "validation"))
    columns = [(f"{machine} free {cost}", measure) for machine in MACHINES[:2] for cost, measure in ways]
    rows = [[name, *(regret(sweep, *column) for column in columns)] for name, sweep in sweeps.items()]
    return _table((f"{machine}: {way}, C = {cost:g}" for machine in MACHINES[:2] for cost, way in ways), rows)


def _sensitivity_table(sweeps: Sweeps) -> str:
    def excess(curves: list[list[float]]) -> str:
        return f"{np.mean(curves) - np.mean(curves, axis=0).min():.1f}"

    keys = [f"{machine} free {cost}" for cost in (SMALL_C, LARGE_C) for machine in MACHINES]
    rows = [[name, *(excess(sweep[f"{key} test"]) for key in keys)] for name, sweep in sweeps.items()]
    return _table((f"{machine}, C = {cost:g}" for cost in (SMALL_C, LARGE_C) for machine in MACHINES), rows)


def _table(columns: Iterable[str], rows: list[list[str]]) -> str:
    return pages.table(["set", *columns], rows)


def _plot(
    sweeps: Sweeps, settings: list[tuple[str, str]], machines: Iterable[str], measures: list[str], path: Path
) -> None:
    """A row of panels for each setting, and a column for each set."""
    figure = Figure(figsize=(2.5 * len(sweeps), 2.3 * len(settings) + 0.5), layout="constrained")
    panels = figure.subplots(len(settings), len(sweeps), squeeze=False)
    for row, (setting, label) in zip(panels, settings, strict=True):
        for axes, (name, sweep) in zip(row, sweeps.items(), strict=True):
            for machine in machines:
                for measure in measures:
                    curve = np.mean(sweep[f"{machine} {setting} {measure}"], axis=0)
                    style = {"color": COLOURS[machine], "linestyle": STYLES[measure]}
                    axes.plot(sweep["ln sigma"], curve, label=f"{machine}, {measure}", **style)
            axes.set(title=f"{name}, {label}", xlabel="ln σ", ylim=(0, None))
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel("error, %")
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.savefig(path, dpi=90)
