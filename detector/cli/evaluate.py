"""`detector evaluate`: how good a model is on labelled images."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detector.base.errors import DetectorError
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
    model: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="A shipped model or a model file.")
    ] = "face",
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
    recall: Annotated[
        float | None,
        typer.Option(metavar="R", help="Find each class's threshold for this recall, such as 0.99."),
    ] = None,
    precision: Annotated[
        float | None, typer.Option(metavar="P", help="Find each class's threshold for this precision.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a copy of the model with the thresholds found.")
    ] = None,
    without: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Images with no object. DATASET may then be images with one, without boxes."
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
    from detector.cli.train import check_output
    from detector.evaluation.evaluate import evaluate as measure
    from detector.io.labels.reading import read_dataset
    from detector.model import load
    from detector.reports.page import make_report_folder

    if out and recall is None and precision is None:
        raise DetectorError("--out saves the thresholds of --recall or --precision, so give one of them.")
    if out:
        check_output(out)
    detector, data = load(model), read_dataset(dataset, purpose="test", label_frame=label_frame)
    print_problems([] if without else data.problems)
    if report:
        make_report_folder(report)
    with terminal_progress(transient=True) as progress:
        evaluation = measure(
            detector,
            data,
            labels=label,
            threshold=threshold,
            recall=recall,
            precision=precision,
            without=without,
            min_size=min_size,
            max_size=max_size,
            jobs=jobs,
            progress=progress,
        )
    print_problems(evaluation.problems if without else [])
    print_problems(evaluation.notes)
    if as_json:
        print(json.dumps(evaluation.metrics()))
    else:
        _print_figures(evaluation)
    if report:
        from detector.reports.evaluation import write_evaluation_report

        say(f"Wrote {write_evaluation_report(evaluation, report, Path(model).name, str(dataset))}.")
    if out:
        if len(evaluation.thresholds) < len(evaluation.results):
            raise DetectorError(
                f"{out} was not written, since a class falls short. Choose classes with --label."
            )
        detector.revised(thresholds=evaluation.thresholds).save(out)
        say(f"Wrote {out}.")
    if evaluation.unreadable:
        raise typer.Exit(1)


def _print_figures(evaluation: "Evaluation") -> None:
    from detector.evaluation.results import threshold_text

    columns, rows = dict(_COLUMNS), []
    if evaluation.is_by_image:
        columns = {"images with it": columns.pop("objects"), **columns}
        del columns["count error"]
    if evaluation.thresholds:
        columns["threshold's 90% interval"] = ("interval", "s")
    for result in evaluation.results:
        shown = result.figures | {
            "threshold": threshold_text(result.threshold),
            "interval": result.interval_text(),
        }
        rows.append([result.label, *(format(shown[key], style) for key, style in columns.values())])
    print_table(["class", *columns], rows)
    name = "Mean AP" if len(rows) > 1 else "AP"
    rule = "by image" if evaluation.is_by_image else "at IoU 0.5"
    print(f"{name} {evaluation.ap:.3f} {rule}, on {counted(evaluation.images, 'image')}.")
    by_image = {label: figures["by_image"] for label, figures in evaluation.classes.items()}
    if not evaluation.is_by_image and any(counts["without"] for counts in by_image.values()):
        print()
        header = ["class", "images with it", "missed", "images without", "false alarms"]
        print_table(header, [[label, *counts.values()] for label, counts in by_image.items()])
