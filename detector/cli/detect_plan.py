"""From the options of `detector detect` to the run that they describe."""

import hashlib
import os
import warnings
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from detector.base.cores import core_count
from detector.base.errors import DetectorError, DetectorWarning
from detector.batch.events import EventLog
from detector.batch.job import Job, Tracking
from detector.batch.outputs import Copy, Outputs
from detector.batch.run import Run
from detector.batch.sources import SUFFIXES, LiveSources, Sources
from detector.batch.tasks import Splitter
from detector.batch.thresholds import chosen_thresholds, require_known
from detector.cli.detect_options import DetectOptions, flag
from detector.cli.messages import say
from detector.io.files import walk
from detector.io.limits import pixel_limit
from detector.io.live import RECONNECT_SECONDS, LiveVideo
from detector.io.results.formats import FORMATS
from detector.io.results.result import Contents
from detector.model import Detector, load
from detector.reports import drawing, obscuring

if TYPE_CHECKING:
    from detector.io.results.saved import SavedBoxes


def plan(options: DetectOptions) -> Run:
    sources = _sources(options)
    boxes = _saved_boxes(options, len(sources))
    names = [] if boxes else list(dict.fromkeys(options.model or ["face"]))
    models = [load(name) for name in names]
    model = Detector.combine(models) if models else None
    job = _job(options, model, boxes.labels if boxes else ())
    # Without copies or tracks, an animation counts as its first frame, as it always has.
    is_animated = bool(job.outputs.copies or job.tracking)
    live = sources.video if isinstance(sources, LiveSources) else None
    splitter = Splitter(options.every, job.max_pixels, is_animated, live, boxes)
    return Run(
        job,
        sources,
        splitter,
        _contents(options, job, splitter, sources),
        _settings(options, [model.fingerprint for model in models]),
        other_inputs=boxes.files if boxes else names,
        out=options.destination,
        counts=options.counts,
        events=EventLog(options.regions, options.events) if options.regions else None,
        originals=options.copy,
        resume=options.resume,
        overwrite=options.overwrite,
        jobs=options.jobs or core_count(),
        scheduler=options.scheduler,
    )


def _sources(options: DetectOptions) -> Sources | LiveSources:
    if options.is_live:
        patience = RECONNECT_SECONDS if options.reconnect is None else options.reconnect
        return LiveSources(LiveVideo(options.sources[0], patience, say))
    folders = [*filter(None, (options.draw, options.crops, options.blur, options.copy))]
    # A folder of YOLO labels may hold links to the images, which must not become inputs of the next run.
    out = options.out if options.out and options.out.is_dir() else None
    has_only_links = out and all((out / name).is_symlink() for name in walk(str(out), SUFFIXES))
    return Sources(options.sources, folders, unsearched=out if has_only_links else None)


def _saved_boxes(options: DetectOptions, inputs: int) -> "SavedBoxes | None":
    if options.boxes is None:
        return None
    from detector.cli.label_options import print_problems
    from detector.io.results.saved import SavedBoxes

    boxes = SavedBoxes(options.boxes)
    if boxes.is_for_one_input and inputs > 1:
        raise DetectorError(f"{options.boxes} holds the tracks of one video, so name only that one.")
    print_problems(boxes.problems)
    return boxes


def _job(options: DetectOptions, model: Detector | None, saved_labels: tuple[str, ...]) -> Job:
    asked = [*(options.having or ()), *(options.lacking or ())]
    # Saved results in which nothing was found name no class, and yet every file lacks it.
    defaults = model.thresholds if model else dict.fromkeys(saved_labels or asked, 0.0)
    given, thresholds = chosen_thresholds(defaults, *options.thresholds, options.label)
    require_known(asked, thresholds)
    tracking = Tracking(thresholds, given) if options.is_tracking else None
    if options.blur:
        lowered = {label: least * obscuring.THRESHOLD_FACTOR for label, least in thresholds.items()}
        thresholds = {label: given.get(label, least) for label, least in lowered.items()}
    return Job(
        model,
        thresholds,
        options.min_size,
        options.max_size,
        options.exhaustive,
        options.turns,
        options.every,
        pixel_limit(options.max_pixels),
        tracking,
        _outputs(options, tuple(defaults)),
    )


def _outputs(options: DetectOptions, labels: tuple[str, ...]) -> Outputs:
    copies = []
    if options.draw:
        copies.append(Copy(options.draw, partial(drawing.draw, labels=labels, regions=options.regions)))
    if options.blur:
        margin = obscuring.MARGIN if options.margin is None else options.margin
        copies.append(
            Copy(options.blur, partial(obscuring.obscure, margin=margin, solid=options.solid), hides=True)
        )
    # Only one run at a time has this results file, so the next can take over the temporary files of a kill.
    tag = _digest(os.fsencode(os.path.realpath(options.out))) if options.can_resume and options.out else ""
    threads = options.jobs or core_count()
    return Outputs(
        copies, options.crops, options.margin or 0, options.align, options.keep_audio, threads, tag
    )


def _contents(
    options: DetectOptions, job: Job, splitter: Splitter, sources: Sources | LiveSources
) -> Contents:
    """JSON Lines needs to know none of this beforehand, which spares it a look at every file."""
    has_layout = options.destination is not None and options.destination.format is not FORMATS["jsonl"]
    has_frames = bool(has_layout or options.counts) and splitter.has_frames(sources)
    if splitter.boxes:
        has_tracks, has_landmarks = splitter.boxes.has_tracks, splitter.boxes.has_landmarks
    else:
        has_tracks, has_landmarks = False, (has_layout or options.align) and _gives_landmarks(job)
    if options.align and not has_landmarks:
        raise DetectorError("--align needs landmarks, which this model or these boxes do not have.")
    return Contents(tuple(job.thresholds), has_frames, has_tracks or options.is_tracking, has_landmarks)


def _gives_landmarks(job: Job) -> bool:
    """A model that has landmarks gives an array of them even where it finds nothing."""
    with warnings.catch_warnings(action="ignore", category=DetectorWarning):
        return (
            job.model is not None and job.model.detect(np.zeros((64, 64, 3), np.uint8)).landmarks is not None
        )


def _settings(options: DetectOptions, fingerprints: list[str]) -> dict[str, object]:
    """What changes the results or their copies. Cores, the cluster, the counts and the events do not.

    What version 0.1 did not have is None when it is not used, so that its results can be resumed.
    """
    general, by_class = options.thresholds
    settings: dict[str, object] = {"model": fingerprints, "--threshold": general}
    for name in ("min_size", "max_size", "exhaustive", "every", "solid", "margin"):
        settings[flag(name)] = getattr(options, name)
    for name in ("turns", "align", "keep_audio"):
        settings[flag(name)] = getattr(options, name) or None
    for name in ("draw", "crops", "blur", "boxes"):
        path = getattr(options, name)
        settings[flag(name)] = path and os.path.realpath(path)
    is_one_file = options.boxes is not None and options.boxes.is_file()
    return settings | {
        "--threshold NAME=P": by_class or None,
        "--label": sorted(set(options.label or ())) or None,
        "--track": options.is_tracking or None,
        "version of --boxes": _digest(options.boxes.read_bytes()) if options.boxes and is_one_file else None,
        "--max-pixels": pixel_limit(options.max_pixels),
    }


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
