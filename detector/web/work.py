"""What the two buttons run: the functions behind `detector train` and `detector compare`."""

import os
import shlex
import subprocess
from typing import Any

from detector.base.progress import Progress
from detector.web.places import Places


def train_model(places: Places, options: dict[str, Any], progress: Progress) -> None:
    from detector.learning.trainer import train

    train(places.labels, **options, progress=progress).save(places.model)


def compare_representations(places: Places, options: dict[str, Any], progress: Progress) -> None:
    from detector.comparison.compare import compare
    from detector.reports.comparison import write_comparison_report

    comparison = compare(places.labels, **options, progress=progress)
    progress("writing the report", 0, 1)
    dataset, winner = str(places.labels), comparison.winner
    words = ["detector", "train", dataset, "--out", "winner.safetensors", "--label", comparison.label]
    words += ["--window", "x".join(map(str, comparison.window)), "--features", winner.features]
    words += ["--classifier", winner.classifier, "--kernel", winner.kernel]
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    write_comparison_report(comparison, places.report.parent, places.folder.name, command)
