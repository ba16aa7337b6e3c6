"""The thesis's claims about representations: python -m training.representations DATA.

It prints the tables of docs/representation-claims.md and draws its plots.
"""

import argparse
import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from detector.base.cores import use_cores
from detector.base.progress import Progress
from detector.cli.progress import terminal_progress
from detector.comparison.cutting import Cutter
from detector.comparison.runs import Run, score_runs, train_runs
from detector.comparison.setups import Setup
from detector.comparison.statistics import Figures, measure
from detector.comparison.windows import Windows
from detector.features.columns import Columns
from detector.features.registry import Chain
from detector.io.dataset import LabelledImage
from detector.io.files import find_images
from detector.io.labels.reading import read_dataset
from detector.machines.specs import make_classifier
from detector.reports.comparison_plots import draw_curves
from detector.scanning import boxes as geometry
from training import pages

KERNEL = "polynomial:degree=2"
PIXELS, PCA, FISHER = "equalize+pixels", "equalize+pca:components=all", "equalize+fisher:components"
RANDOM_DRAWS = 5
KINDS = ("positives", "negatives")
PERSON_SHARE = 96 / 128  # of the window's height, as in INRIA's own crops


@dataclasses.dataclass
class Study:
    """One kind of object.

    Attributes:
        selected: the numbers of wavelets to select. The first is also drawn at random.
        claims: for each claim, the pairs of runs whose difference tests it.
    """

    name: str
    training: Windows
    test: Windows
    selected: list[int]
    claims: dict[int, list[tuple[str, str]]]


def faces(data: Path, cutter: Cutter) -> Study:
    scenes = split_scenes(data / "non-face-scenes")
    sides = []
    for side, (part, negatives) in enumerate([("train", 13_229), ("test", 100_000)]):
        crops = cutter.crops(read_dataset(data / "cbcl-faces" / f"{part}.npz", unnamed=cutter.label))
        extra = cutter.scenes(scenes[side], negatives - crops.counts()["negatives"], [side])
        sides.append(Windows.join([crops, extra]))
    # The thesis does not say whether the responses keep their signs, so both readings are measured.
    wavelets, selected = ["haar:magnitude=false", "haar:magnitude=true"], [30, 120, 500]
    claims = shared_claims(wavelets, selected)
    claims[6] += [(PCA, f"equalize+pca:components={count}") for count in (15, 40)]
    claims[7] = [(f"{FISHER}={count}", f"{haar}+sigmoid") for haar in wavelets for count in (100, 30, 15)]
    claims[7] += [("equalize+fisher-mixture", f"{FISHER}=30")]
    return Study("faces", sides[0], sides[1], selected, claims)


def people(data: Path, cutter: Cutter) -> Study:
    scenes = split_scenes(data / "person-free-scenes")
    sides = []
    for side, part in enumerate(["train", "test"]):
        images = read_dataset(data / "inria-person" / part).images
        framed = [
            dataclasses.replace(image, xyxy=person_windows(image.xyxy), partial=True) for image in images
        ]
        sides.append(cutter.scenes(framed + scenes[side], 6000, [side]))
    return Study("people", sides[0], sides[1], [29], shared_claims(["haar:magnitude=true"], [29]))


def shared_claims(wavelets: list[str], selected: list[int]) -> dict[int, list[tuple[str, str]]]:
    claims = {4: [(PCA, PIXELS)], 5: [(PIXELS, "pixels"), (PCA, "pca:components=all")], 6: []}
    for haar in wavelets:
        squashed = f"{haar}+sigmoid"
        claims[4] += [(squashed, PIXELS), (squashed, PCA)]
        claims[5] += [(squashed, haar), (f"equalize+{haar}", haar)]
        claims[6] += [(f"{squashed}, select {selected[0]}", f"{squashed}, random {selected[0]}")]
        claims[6] += [(squashed, f"{squashed}, select {count}") for count in selected]
    return claims


def split_scenes(folder: Path) -> list[list[LabelledImage]]:
    """Training and test scenes, in runs of ten, because neighbouring video frames look alike."""
    scenes = [LabelledImage(path, path.name, background=True) for path in find_images(folder)]
    return [[s for n, s in enumerate(scenes) if (n // 10 % 3 == 2) == held] for held in (False, True)]


def person_windows(boxes: np.ndarray) -> np.ndarray:
    return geometry.around(geometry.centres(boxes), geometry.sizes(boxes)[:, 1:] / PERSON_SHARE * (0.5, 1))


def run_study(study: Study, progress: Progress) -> dict[str, Figures]:
    """The figures of every run that a claim names. Of the random subsets, the median one stands for all."""
    names = dict.fromkeys(name for pairs in study.claims.values() for pair in pairs for name in pair)
    figures = {}
    for spec in (name for name in names if "," not in name):  # one at a time, to bound memory
        fewest = study.selected[0]
        counts = study.selected if f"{spec}, select {fewest}" in names else []
        setup = Setup(spec, "svm", kernel="linear" if "fisher" in spec else KERNEL)
        runs = train_runs([setup], study.training, counts)
        drawn = random_subsets(runs[0], study.training, fewest) if counts else []
        score_runs(runs + drawn, study.test)
        measured = measure([run.scores for run in runs + drawn], study.test.y, study.test.groups)
        for run, each in zip(runs, measured, strict=False):
            figures[str(dataclasses.replace(run.setup, classifier="", kernel=""))] = each
        if by_chance := sorted(measured[len(runs) :], key=lambda each: each.log_auc.value):
            print(f"{study.name}, {spec}, random {fewest}:", *(f"{f.log_auc.value:.3f}" for f in by_chance))
            figures[f"{spec}, random {fewest}"] = by_chance[RANDOM_DRAWS // 2]
        progress(study.name, len(figures), len(names))
    return figures


def random_subsets(whole: Run, training: Windows, count: int) -> list[Run]:
    assert isinstance(whole.representation, Chain)
    vectors = whole.representation.transform(training.pixels)
    runs = []
    for seed in range(RANDOM_DRAWS):
        columns = Columns.of(np.random.default_rng(seed).choice(vectors.shape[1], count, replace=False))
        machine = make_classifier("svm", KERNEL).fit(columns.transform(vectors), training.y)
        runs.append(Run(whole.setup, whole.representation, columns, machine.decision_))
    return runs


Studies = Sequence[tuple[Study, dict[str, Figures]]]


def windows_table(studies: Studies) -> str:
    rows = [
        (study.name, *(f"{part.counts()[kind]:,}" for part in (study.training, study.test) for kind in KINDS))
        for study, _ in studies
    ]
    return pages.table(
        ["windows", *(f"{part} {kind}" for part in ("training", "test") for kind in KINDS)], rows
    )


def runs_table(studies: Studies) -> str:
    names = sorted({name for _, figures in studies for name in figures})
    rows = [
        (f"`{name}`", *(f"{own[name].log_auc.value:.3f}" if name in own else "" for _, own in studies))
        for name in names
    ]
    return pages.table(["representation", *(f"log AUC on {study.name}" for study, _ in studies)], rows)


def claim_table(claim: int, studies: Studies) -> str:
    leads: dict[tuple[str, str], list[str]] = defaultdict(lambda: [""] * len(studies))
    for column, (study, figures) in enumerate(studies):
        for this, other in study.claims.get(claim, []):
            lead = figures[this].lead_over(figures[other])
            leads[this, other][column] = f"{lead.value:+.3f} ({lead.low:+.3f}, {lead.high:+.3f})"
    rows = [(f"`{this}`", f"`{other}`", *cells) for (this, other), cells in leads.items()]
    return pages.table(["this", "minus this", *(study.name for study, _ in studies)], rows)


def plot_claim(claim: int, studies: Studies, path: Path) -> None:
    studies = [(study, figures) for study, figures in studies if claim in study.claims]
    figure = Figure((5.4 * len(studies), 5), layout="constrained")
    for axes, (study, figures) in zip(
        figure.subplots(1, len(studies), squeeze=False)[0], studies, strict=True
    ):
        draw_curves(axes, {name: figures[name] for pair in study.claims[claim] for name in pair})
        axes.set_title(study.name)
        axes.legend(fontsize=7, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "detector", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--plots", type=Path, default=Path("docs/plots"), help="where to write the plots")
    parser.add_argument("--jobs", type=int, help="threads; by default one for each core")
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    arguments = parser.parse_args()
    arguments.plots.mkdir(parents=True, exist_ok=True)
    studies = []
    with terminal_progress() as progress, use_cores(arguments.jobs):
        for make, shape in ((faces, ("face", 19, 19)), (people, ("person", 64, 128))):
            study = make(arguments.data, Cutter(*shape))
            studies.append((study, run_study(study, progress)))
    page, name = "docs/representation-claims.md", "training.representations"
    pages.publish(page, name, windows_table(studies), arguments.write)
    pages.publish(page, f"{name} runs", runs_table(studies), arguments.write)
    for claim in (4, 5, 6, 7):
        pages.publish(page, f"{name} claim {claim}", claim_table(claim, studies), arguments.write)
        plot_claim(claim, studies, arguments.plots / f"claim-{claim}.svg")


if __name__ == "__main__":
    main()
