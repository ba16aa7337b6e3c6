"""`detector compare`: which representation and classifier suit a data set."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from detector.base.errors import InvalidValueError
from detector.cli.label_options import DatasetArgument, LabelFrameOption, print_problems
from detector.cli.messages import printable, say
from detector.cli.progress import terminal_progress
from detector.cli.tables import print_table
from detector.cli.train import parse_window

if TYPE_CHECKING:
    from detector.comparison.ranking import Comparison

_COMBINED = "What to compare, in every combination"


def _data(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Data")


def _choices(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_COMBINED)


def compare(
    dataset: DatasetArgument,
    report: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write index.html, metrics.json and the plots.")
    ],
    test: Annotated[
        Path | None, _data("--test", "DATASET", "By default, 30% of the images are held out.")
    ] = None,
    label: Annotated[str | None, _data("--label", "NAME", "The class. By default, the commonest.")] = None,
    backgrounds: Annotated[
        Path | None, _data("--backgrounds", "DIR", "Images with no object in them.")
    ] = None,
    partial_labels: Annotated[
        bool,
        _data("--partial-labels", None, "Many objects have no box, so the rest of an image is no negative."),
    ] = False,
    window: Annotated[
        str | None, _data("--window", "WxH", "By default, from the crops or the boxes.")
    ] = None,
    label_frame: LabelFrameOption = None,
    features: Annotated[
        list[str] | None,
        _choices(
            "SPEC,...",
            "Such as pixels,equalize+pca,haar or your own module:Class. By default, eight usual ones.",
        ),
    ] = None,
    feature_map: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="SPEC,...",
            help="Maps to pool features from, such as learned+network, a hub name or an ONNX file.",
            rich_help_panel=_COMBINED,
        ),
    ] = None,
    classifier: Annotated[
        list[str] | None, _choices("SPEC,...", "Such as shared,svm,vcc,acc. By default, that of train.")
    ] = None,
    kernel: Annotated[
        list[str] | None, _choices("SPEC,...", "Such as linear,polynomial. By default, gaussian.")
    ] = None,
    select: Annotated[
        list[str] | None, _choices("N,...", "Also train on only the N most useful features.")
    ] = None,
    detectors: Annotated[
        int,
        typer.Option(
            metavar="N", help="Also train the N leading runs as whole detectors, and measure their AP."
        ),
    ] = 3,
    seed: Annotated[
        int, typer.Option(metavar="N", help="The same seed gives the same split and figures.")
    ] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Threads. By default, one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Do the runs on the Dask cluster at this address.")
    ] = None,
) -> None:
    """Rank representations and classifiers on your data, by their ROC curves."""
    from detector.batch.cluster import cluster_backend
    from detector.comparison.compare import compare as run
    from detector.reports.comparison import write_comparison_report
    from detector.reports.page import make_report_folder

    size, counts = parse_window(window), _parse_counts(select or [])
    make_report_folder(report)
    sys.path.append(str(Path.cwd()))  # for --features module:Class
    with terminal_progress() as progress, cluster_backend(scheduler, progress):
        comparison = run(
            dataset,
            test=test,
            features=features,
            map=feature_map,
            detectors=detectors,
            classifier=classifier,
            kernel=kernel,
            select=counts,
            window=size,
            label=label,
            backgrounds=backgrounds,
            partial_labels=partial_labels,
            label_frame=label_frame,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
    print_problems(comparison.notices)
    _print_ranking(comparison)
    if comparison.verdict():
        say(comparison.verdict())
    command = comparison.train_command(
        dataset, backgrounds=backgrounds, partial_labels=partial_labels, label_frame=label_frame
    )
    say(f"Wrote {write_comparison_report(comparison, report, str(dataset), command)}. To train the winner:")
    print(printable(command))


def _parse_counts(texts: list[str]) -> list[int]:
    words = [word.strip() for text in texts for word in text.split(",")]
    if not all(word.isdecimal() or word == "all" for word in words):
        raise InvalidValueError(
            f"--select takes numbers of features, such as 30,500, not {','.join(texts)!r}."
        )
    return [int(word) for word in words if word != "all"]


def _print_ranking(comparison: "Comparison") -> None:
    rates = list(comparison.results[0].figures.detection_rates)[-2:]
    header = ["run", "log AUC", "gap", "AUC", *(f"1 in {1 / rate:,.0f}" for rate in rates), "features", "µs"]
    rows = [
        [
            name,
            f"{result.figures.log_auc.value:.3f}",
            "best" if rank == 0 else "real" if result.beyond_noise else "noise",
            f"{result.figures.auc.value:.4f}",
            *(f"{result.figures.detection_rates[rate].value:.3f}" for rate in rates),
            f"{result.run.decision.dimension:,}",
            f"{result.microseconds:,.1f}",
        ]
        for rank, (name, result) in enumerate(zip(comparison.names(), comparison.results, strict=True))
    ]
    print_table(header, rows)
    if comparison.detectors:
        names = dict(
            zip((result.run.setup for result in comparison.results), comparison.names(), strict=True)
        )
        rows = [
            [names[each.setup], f"{each.ap.value:.3f}", f"{each.gain.value:+.3f}"]
            for each in comparison.detectors
        ]
        print_table(["whole detector", "AP", "over the default"], rows)
