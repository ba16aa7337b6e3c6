"""`detector detect`: from its options to a run, and from the run to an exit status."""

import os
import sys
from functools import partial
from pathlib import Path

from detector.base.cores import core_count, limit_library_threads
from detector.base.errors import DetectorError
from detector.batch.job import Job, Painter
from detector.batch.run import Run
from detector.batch.safety import protect_inputs
from detector.batch.sources import Sources
from detector.cli import INTERRUPTED, NOTHING_DONE
from detector.cli.detect_options import DetectOptions
from detector.cli.listing import Table, Tally, print_json_line
from detector.cli.messages import say
from detector.cli.progress import terminal_progress
from detector.io.atomic import WriteError
from detector.io.limits import pixel_limit
from detector.io.results.whole import Sink
from detector.model import Detector, load
from detector.reports import drawing, obscuring

SOME_FAILED = 1
PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE ended


def run_detection(options: DetectOptions) -> int:
    run = _plan(options)
    shows_table = options.out is None and sys.stdout.isatty()
    tally = Tally(say_errors=not shows_table, say_empty=options.blur is not None)
    sinks: list[Sink] = [tally]
    if shows_table:
        sinks.append(Table((source.name for source in run.sources), run.job.model.labels))
    elif options.out is None:
        sinks.append(print_json_line)
    can_resume = options.out is not None and options.out.suffix.lower() != ".json"
    advice = " The same command with --resume carries on from here." if can_resume else ""
    try:
        with limit_library_threads(), terminal_progress(transient=True) as progress:
            run.execute(sinks, progress)
    except BrokenPipeError:
        return _leave_closed_pipe()
    except KeyboardInterrupt:
        say(f"Stopped.{advice}")
        return INTERRUPTED
    except WriteError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            return _leave_closed_pipe()
        raise DetectorError(f"{error}{advice if tally.done else ''}") from error
    tally.finish()
    if not tally.done:
        return NOTHING_DONE
    return SOME_FAILED if tally.failed else 0


def _leave_closed_pipe() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
    return PIPE_CLOSED


def _plan(options: DetectOptions) -> Run:
    sources = Sources(options.sources, [*filter(None, (options.draw, options.crops, options.blur))])
    names = list(dict.fromkeys(options.model or ["face"]))
    models = [load(name) for name in names]
    model = Detector.combine(models)
    job = Job(
        model,
        _thresholds(options, model),
        options.min_size,
        options.max_size,
        options.exhaustive,
        options.every,
        pixel_limit(options.max_pixels),
        _copies(options, model),
        options.crops,
    )
    protect_inputs(
        sources, names, [*filter(None, (options.out, options.counts))], list(job.copies), job.crops
    )
    jobs = options.jobs or core_count()
    settings = _settings(options, [model.fingerprint for model in models])
    return Run(job, sources, settings, options.out, options.counts, options.resume, jobs, options.scheduler)


def _thresholds(options: DetectOptions, model: Detector) -> dict[str, float] | None:
    if options.threshold is not None:
        return dict.fromkeys(model.labels, options.threshold)
    if options.blur:
        return {label: value * obscuring.THRESHOLD_FACTOR for label, value in model.thresholds.items()}
    return None


def _copies(options: DetectOptions, model: Detector) -> dict[Path, Painter]:
    copies: dict[Path, Painter] = {}
    if options.draw:
        copies[options.draw] = partial(drawing.draw, labels=tuple(model.labels))
    if options.blur:
        margin = obscuring.MARGIN if options.margin is None else options.margin
        copies[options.blur] = partial(obscuring.obscure, margin=margin, solid=options.solid)
    return copies


def _settings(options: DetectOptions, fingerprints: list[str]) -> dict[str, object]:
    """What changes the results or their copies. Cores, the cluster and the counts do not."""
    settings: dict[str, object] = {"model": fingerprints}
    for name in ("threshold", "min_size", "max_size", "exhaustive", "every", "solid", "margin"):
        settings[f"--{name.replace('_', '-')}"] = getattr(options, name)
    for name in ("draw", "crops", "blur"):
        folder = getattr(options, name)
        settings[f"--{name}"] = folder and os.path.realpath(folder)
    return settings | {"--max-pixels": pixel_limit(options.max_pixels)}
