"""`detector detect`: from a run to what the user sees, and to an exit status."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from detector.base.cores import limit_library_threads
from detector.base.errors import DetectorError
from detector.batch.run import Run
from detector.batch.sorting import choosing, copy_original
from detector.cli import INTERRUPTED, NOTHING_DONE
from detector.cli.detect_options import DetectOptions
from detector.cli.detect_plan import plan
from detector.cli.listing import Table, Tally, print_json_line, print_name, say_event_totals
from detector.cli.messages import say
from detector.cli.progress import terminal_progress
from detector.io.atomic import WriteError
from detector.io.live import LiveVideo
from detector.io.results.result import Sink

SOME_FAILED = 1
PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE ended


def run_detection(options: DetectOptions) -> int:
    run = plan(options)
    if not gc.isenabled():
        gc.freeze()  # what there is so far is never searched for cycles: not in a fork, and not at the end
        gc.enable()
    live = run.splitter.live
    shows_table = options.out is None and not options.is_sorting and sys.stdout.isatty()
    tally = Tally(say_errors=not shows_table, say_empty=options.blur is not None, sources=run.sources)
    advice = " The same command with --resume carries on from here." if options.can_resume else ""
    try:
        with (
            limit_library_threads(),
            _ending_on_signals(live) as signals,
            terminal_progress(transient=True) as progress,
        ):
            run.execute([nullcontext(tally), *_printers(options, run, shows_table)], progress)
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
    if live and live.dropped:
        say(f"Dropped {live.dropped:,} of {live.position:,} frames, to keep up with {live.name}.")
    if run.events and tally.done:
        say_event_totals(run.events)
    if signals:
        return INTERRUPTED
    if not tally.done:
        return NOTHING_DONE
    return SOME_FAILED if tally.failed else 0


def _printers(options: DetectOptions, run: Run, shows_table: bool) -> Iterator[AbstractContextManager[Sink]]:
    def take(name: str) -> None:
        print_name(name)
        if options.copy and os.path.lexists(name):  # resumed results may list a file that has since gone
            copy_original(run.sources.named(name), options.copy, run.job.outputs.tag)

    if options.is_sorting:
        yield choosing(options.having or (), options.lacking or (), take)
    elif shows_table:
        names = (source.name for source in run.sources)
        yield nullcontext(Table(names, run.contents.labels, run.contents.has_tracks))
    elif options.out is None:
        yield nullcontext(print_json_line)


@contextmanager
def _ending_on_signals(live: LiveVideo | None) -> Iterator[list[int]]:
    """Ctrl-C is how a live run ends, so the first lets it finish its files. Gives the signals so far."""
    received: list[int] = []

    def end(number: int, _: object) -> None:
        if received or live is None:
            raise KeyboardInterrupt
        received.append(number)
        live.stop()

    earlier = {number: signal.signal(number, end) for number in (signal.SIGINT, signal.SIGTERM) if live}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _leave_closed_pipe() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
    return PIPE_CLOSED
