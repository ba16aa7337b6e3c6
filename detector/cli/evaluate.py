"""`detector evaluate`: how good a model is on labelled images."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detector.cli.label_options import DatasetArgument, JsonOption, LabelFrameOption, print_problems
from detector.cli.messages import say
from detector.cli.progress import terminal_progress
from detector.cli.tables import counted, print_table

if TYPE_CHECKING:
    from detector.evaluation.results import Evaluation

_COLUMNS = {
    "objects": ("objects", ",d"),
    "AP": ("ap", ".3f"),
    "threshold": ("threshold", "s"),
    "precision": ("precision", ".3f"),
    "recall": ("recall", ".3f"),
    "misses": ("misses", ",d"),
    "false alarms": ("false_alarms", ",d"),
    "count error": ("count_error", ".2f"),
}


def evaluate(
    dataset: DatasetArgument,
    model: Annotated[str, typer.Option(metavar="NAME|FILE", help="face, person or a model file.")] = "face",
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write index.html, with curves and mistakes, and metrics.json."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Measure only this class. May be repeated.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Where to take precision, recall and counts. By default, the model's own."
        ),
    ] = None,
    min_size: Annotated[
        float | None, typer.Option(metavar="PX", help="The lowest box height to look for.")
    ] = None,
    max_size: Annotated[
        float | None, typer.Option(metavar="PX", help="The greatest box height to look for.")
    ] = None,
    label_frame: LabelFrameOption = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="How many cores to use. By default, all.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model on labelled images, and show its mistakes."""
    from detector.evaluation.evaluate import evaluate as measure
    from detector.io.labels.reading import read_dataset
    from detector.model import load
    from detector.reports.page import make_report_folder

    detector, data = load(model), read_dataset(dataset, purpose="test", label_frame=label_frame)
    print_problems(data.problems)
    if report:
        make_report_folder(report)
    with terminal_progress(transient=True) as progress:
        evaluation = measure(
            detector,
            data,
            labels=label,
            threshold=threshold,
            min_size=min_size,
            max_size=max_size,
            jobs=jobs,
            progress=progress,
        )
    print_problems(evaluation.notes)
    if as_json:
        print(json.dumps(evaluation.metrics()))
    else:
        _print_figures(evaluation)
    if report:
        from detector.reports.evaluation import write_evaluation_report

        say(f"Wrote {write_evaluation_report(evaluation, report, Path(model).name, str(dataset))}.")
    if evaluation.images < sum(not image.partial for image in data.images):
        raise typer.Exit(1)


def _print_figures(evaluation: "Evaluation") -> None:
    from detector.evaluation.results import threshold_text

    rows = []
    for label, figures in evaluation.classes.items():
        shown = figures | {"threshold": threshold_text(figures["threshold"])}
        rows.append([label, *(format(shown[key], style) for key, style in _COLUMNS.values())])
    print_table(["class", *_COLUMNS], rows)
    name = "Mean AP" if len(rows) > 1 else "AP"
    print(f"{name} {evaluation.ap:.3f} at IoU 0.5, on {counted(evaluation.images, 'image')}.")
