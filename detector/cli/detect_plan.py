"""From the options of `detector detect` to the run that they describe."""

import hashlib
import os
from functools import partial
from typing import TYPE_CHECKING

from detector.base.errors import DetectorError
from detector.batch.events import EventLog
from detector.batch.job import Job, Tracking
from detector.batch.memory import affordable_jobs
from detector.batch.numbered import find_sequences
from detector.batch.outputs import Copy, Outputs
from detector.batch.run import Review, Run
from detector.batch.sources import SUFFIXES, LiveSources, Sources
from detector.batch.tasks import Splitter
from detector.batch.thresholds import chosen_thresholds, require_known
from detector.cli.detect_options import DetectOptions, flag
from detector.cli.messages import say
from detector.io.files import walk
from detector.io.limits import pixel_limit
from detector.io.live import RECONNECT_SECONDS, LiveVideo
from detector.io.results.formats import FORMATS, PerInput
from detector.io.results.result import Contents
from detector.model import Detector, load
from detector.reports import obscuring

if TYPE_CHECKING:
    from detector.io.results.saved import SavedBoxes


def plan(options: DetectOptions) -> Run:
    sources = _sources(options)
    boxes = _saved_boxes(options, sources)
    names = [] if boxes else list(dict.fromkeys(options.model or ([] if options.find else ["face"])))
    models = [load(name) for name in names] + ([_from_words(options.find)] if options.find else [])
    model = Detector.combine(models) if models else None
    # Counting the cores takes longer than a photo does.
    is_one_photo = len(sources) == 1 and next(iter(sources)).name.lower().endswith((".jpg", ".jpeg", ".png"))
    job = _job(options, model, boxes, options.jobs or (1 if is_one_photo else affordable_jobs()))
    # Without copies or tracks, an animation counts as its first frame, as it always has.
    is_animated = bool(job.outputs.copies or job.tracking)
    live = sources.video if isinstance(sources, LiveSources) else None
    splitter = Splitter(
        options.every, job.max_pixels, is_animated, live, boxes, options.regions, options.frame_rate
    )
    _join_frames(options, sources, splitter)
    _check_single(options, sources, splitter)
    return Run(
        job,
        sources,
        splitter,
        _contents(options, job, splitter, sources),
        _settings(options, [model.fingerprint for model in models if options.destination]),
        other_inputs=[*(boxes.files if boxes else names), *map(str, filter(None, [options.ids_from]))],
        out=options.destination,
        counts=options.counts,
        events=EventLog(options.regions, options.events, sources, splitter) if options.regions else None,
        review=_review(options, job),
        originals=options.copy,
        resume=options.resume,
        overwrite=options.overwrite,
        jobs=job.outputs.threads,
        scheduler=options.scheduler,
    )


def _sources(options: DetectOptions) -> Sources:
    if options.is_live:
        patience = RECONNECT_SECONDS if options.reconnect is None else options.reconnect
        return LiveSources(LiveVideo(options.sources[0], patience, say))
    folders = [*filter(None, (options.draw, options.crops, options.blur, options.copy))]
    # A folder of YOLO labels may hold links to the images, which must not become inputs of the next run.
    out = options.out if options.out and options.out.is_dir() else None
    has_only_links = out and all((out / name).is_symlink() for name in walk(str(out), SUFFIXES))
    return Sources(options.sources, folders, unsearched=out if has_only_links else None)


def _join_frames(options: DetectOptions, sources: Sources, splitter: Splitter) -> None:
    """Numbered frames are one video, unless the results are labels for each image."""
    format = options.destination and options.destination.format
    if options.wants_tracks and not (isinstance(format, PerInput) and not format.is_tracks):
        for frames in find_sequences(each.name for each in sources if not splitter.has_frames([each])):
            sources.join(frames)
    if options.frame_rate and sources.video_count() == len(sources):
        raise DetectorError("--frame-rate is for numbered frames of a video, and these inputs have none.")


def _check_single(options: DetectOptions, sources: Sources, splitter: Splitter) -> None:
    """What needs a single video, and what can be refused at once if there is only one."""
    if sources.video_count() > 1:
        if splitter.boxes and splitter.boxes.is_for_one_input:
            raise DetectorError(f"{options.boxes} holds the tracks of one video, so name only that one.")
        if options.spare:
            raise DetectorError("Ids start again in each file, so --spare takes only one.")
    elif options.regions and not options.is_live and (size := splitter.size_of(next(iter(sources)).name)):
        for region in options.regions:
            region.points(*size)


def _review(options: DetectOptions, job: Job) -> Review | None:
    if options.review is None:
        return None
    from detector.reports import review

    return review.Review(options.review, job.outputs, job.max_pixels)


def _saved_boxes(options: DetectOptions, sources: Sources) -> "SavedBoxes | None":
    if options.boxes is None:
        return None
    from detector.cli.label_options import print_problems
    from detector.io.results.saved import SavedBoxes

    boxes = SavedBoxes(options.boxes, (source.name for source in sources))
    print_problems(boxes.problems)
    return boxes


def _from_words(names: list[str]) -> Detector:
    from detector.words import from_words

    model = from_words(names)
    for note in model.training["advice"]:
        say(note)
    return model


def _job(options: DetectOptions, model: Detector | None, boxes: "SavedBoxes | None", threads: int) -> Job:
    asked = [*(options.having or ()), *(options.lacking or ())]
    # Saved results in which nothing was found name no class, and yet every file lacks it.
    defaults = model.thresholds if model else dict.fromkeys((boxes and boxes.labels) or asked, 0.0)
    given, thresholds = chosen_thresholds(defaults, *options.thresholds, options.label)
    require_known(asked, thresholds)
    has_ids = boxes is not None and boxes.has_tracks
    tracking = Tracking(None if has_ids else thresholds, given) if options.is_tracking else None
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
        _outputs(options, tuple(defaults), threads),
        follows_saved_ids=has_ids and not (boxes and boxes.has_guesses),
        seeks_doubts=options.review is not None,
    )


def _outputs(options: DetectOptions, classes: tuple[str, ...], threads: int) -> Outputs:
    copies = []
    if options.draw:
        from detector.reports import drawing

        copies.append(Copy(options.draw, partial(drawing.draw, regions=options.regions)))
    if options.blur:
        margin = obscuring.MARGIN if options.margin is None else options.margin
        copies.append(
            Copy(options.blur, partial(obscuring.blur, margin=margin, solid=options.solid), hides=True)
        )
    # Only one run at a time has this results file, so the next can take over the temporary files of a kill.
    tag = _digest(os.fsencode(os.path.realpath(options.out))) if options.can_resume and options.out else ""
    return Outputs(
        copies,
        options.crops,
        options.margin or 0,
        options.align,
        options.keep_audio,
        threads,
        tag,
        options.spare or (),
        classes,
    )


def _contents(options: DetectOptions, job: Job, splitter: Splitter, sources: Sources) -> Contents:
    """JSON Lines needs to know none of this beforehand, which spares it a look at every file."""
    has_layout = options.destination is not None and options.destination.format is not FORMATS["jsonl"]
    has_frames = bool(has_layout or options.counts) and splitter.has_frames(sources)
    if splitter.boxes:
        has_tracks, has_landmarks = splitter.boxes.has_tracks, splitter.boxes.has_landmarks
    else:
        # A model that has landmarks gives an array of them even where it finds nothing.
        has_tracks, has_landmarks = (
            False,
            (has_layout or options.align) and job.try_out().landmarks is not None,
        )
    if options.align and not has_landmarks:
        raise DetectorError("--align needs landmarks, which this model or these boxes do not have.")
    return Contents(tuple(job.thresholds), has_frames, has_tracks or options.is_tracking, has_landmarks)


def _settings(options: DetectOptions, fingerprints: list[str]) -> dict[str, object]:
    """What changes the results or their copies. Cores, the cluster, the counts and the events do not.

    What version 0.1 did not have is None when it is not used, so that its results can be resumed.
    """
    general, by_class = options.thresholds
    settings: dict[str, object] = {"model": fingerprints, "--threshold": general}
    for name in ("min_size", "max_size", "exhaustive", "every", "solid", "margin"):
        settings[flag(name)] = getattr(options, name)
    for name in ("turns", "align", "keep_audio", "spare", "frame_rate"):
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
