"""Tracking, hiding and speed on TUD-Campus: python -m benchmarks.video DATA [tracks] [blur] [speed] [hour]

Without a choice, the first three run. `hour` measures memory, and takes about a quarter of an hour.
For the rows of ByteTrack: pip install --no-deps trackers, and put yolox_nano.onnx in DATA.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import av
import cv2
import motmetrics
import numpy as np
from numpy.polynomial import Polynomial

import detector
from benchmarks.command import measure, warm_up
from benchmarks.peer_runner import yolox_nano
from detector.io.video import open_video
from detector.scanning.boxes import iou
from detector.tracking.association import WEAK_SHARE
from training import pages

TRACKING = ("--model", "person", "--track", "--jobs", 2)
HEAD_HEIGHT = 0.13  # of a standing person's
BLACK = 12


def tracks(clip: Path, folder: Path) -> None:
    for name, every in (("ours", 1), ("ours with --every 2, on those frames", 2)):
        measure(clip, *TRACKING, "--every", every, "--out", folder / "tracks.txt")
        rows = np.loadtxt(folder / "tracks.txt", delimiter=",", ndmin=2)
        frames = (rows[rows[:, 0] == frame + 1] for frame in list(_people(clip))[::every])
        found = [(each[:, 1], np.hstack([each[:, 2:4], each[:, 2:4] + each[:, 4:6]]) - 1) for each in frames]
        _score(name, clip, found, every)
    if not find_spec("trackers"):
        return
    import trackers

    model = detector.load("person")
    least = model.thresholds["person"]
    with open_video(str(clip)) as video:
        theirs = trackers.ByteTrackTracker(
            frame_rate=float(video.rate), track_activation_threshold=least, high_conf_det_threshold=least
        )
        detected = (model.detect(frame.picture.pixels, WEAK_SHARE * least) for frame in video.frames())
        tracked: list[Any] = [theirs.update(each.to_supervision()) for each in detected]
    _score(
        "ByteTrack",
        clip,
        [(each.tracker_id[each.tracker_id >= 0], each.xyxy[each.tracker_id >= 0]) for each in tracked],
    )


def _score(name: str, clip: Path, frames: list[tuple[np.ndarray, np.ndarray]], every: int = 1) -> None:
    """Each frame's ids and boxes."""
    scorer, truth = motmetrics.MOTAccumulator(auto_id=True), _people(clip)
    for people, (ids, boxes) in zip(list(truth.values())[::every], frames, strict=True):
        distances = 1 - iou(np.array(list(people.values())), boxes)
        scorer.update(list(people), ids.astype(int), np.where(distances > 0.5, np.nan, distances))
    scores = motmetrics.metrics.create().compute(scorer, metrics=["idf1", "mota", "num_switches"]).iloc[0]
    counted, people_in_all = (
        len({number for ids, _ in frames for number in ids}),
        len(set().union(*truth.values())),
    )
    print(
        f"{name}: IDF1 {scores.idf1:.3f}, MOTA {scores.mota:.3f}, {scores.num_switches:.0f} id switches, "
        f"{counted} people counted of {people_in_all}"
    )


def blur(clip: Path, folder: Path) -> None:
    """Whether each face that is ever detected is black in the copy, in every frame in which it is in view.

    The clip has no face labels. So a face is taken to keep its usual place on its person's labelled path.
    """
    measure(clip, "--blur", folder / "hidden", "--solid", "--out", folder / "faces.jsonl")
    lines = [json.loads(line) for line in (folder / "faces.jsonl").read_text().splitlines()]
    with open_video(str(folder / "hidden" / clip.name)) as copy:
        is_black = [picture.pixels.max(2) <= BLACK for _, _, picture in copy.frames()]
    truth, in_view, uncovered = _people(clip), 0, []
    for person in sorted(set().union(*truth.values())):
        if not (places := _face_places(person, truth, lines)):
            print(f"person {person}: never detected")
            continue
        patches = {
            frame: is_black[frame][top:bottom, left:right]
            for frame, (left, top, right, bottom) in places.items()
            if left >= 0 and right <= lines[frame]["width"]
        }
        in_view += len(patches)
        uncovered += [f"person {person} in frame {n}" for n, patch in patches.items() if patch.mean() < 0.9]
    print(f"a face is in view {in_view} times, and uncovered {len(uncovered)} times", *uncovered, sep="; ")
    print(f"{np.mean(is_black):.1%} of the picture is hidden")


def speed(clip: Path, folder: Path) -> None:
    long, results = _repeated(clip, folder, 30), folder / "found.jsonl"
    frames = 30 * len(_people(clip))
    for label, options in (
        ("tracking", []),
        ("tracking with --every 2", ["--every", 2]),
        ("tracking with --draw", ["--draw", folder / "drawn"]),
    ):
        cost = measure(long, *TRACKING, "--out", results, *options)
        print(f"{label}: {frames} frames of 640×480 in {cost}: {frames / cost.seconds:.0f} frames a second")
    if find_spec("trackers") and (weights := clip.parents[1] / "yolox_nano.onnx").exists():
        print(f"YOLOX-nano with ByteTrack: {frames / _peer_seconds(long, weights):.0f} frames a second")


def _peer_seconds(clip: Path, weights: Path) -> float:
    """The usual loop, with both cores for the network. Its start-up is not counted."""
    import supervision
    import trackers

    find, video = yolox_nano(0, str(weights), threads=2), cv2.VideoCapture(str(clip))
    tracker, start = trackers.ByteTrackTracker(frame_rate=video.get(cv2.CAP_PROP_FPS)), time.perf_counter()
    while (frame := video.read()[1]) is not None:
        rows = find(frame)
        rows = rows[rows[:, 4] > 0.1]
        tracker.update(supervision.Detections(rows[:, :4], confidence=rows[:, 4]))
    return time.perf_counter() - start


def hour(clip: Path, folder: Path) -> None:
    for label, repeats in (("20 seconds", 7), ("an hour", 1268)):
        options = ("--line", "320,0,320,480", "--out", folder / "found.csv")
        cost = measure(_repeated(clip, folder, repeats), *TRACKING, *options)
        print(f"tracking through {label} of video: {cost.megabytes:.0f} MB at most", flush=True)


def _people(clip: Path) -> dict[int, dict[int, np.ndarray]]:
    """By frame and person, the edges of the whole body."""
    people: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for row in json.loads(clip.with_suffix(".boxes.json").read_text()):
        x, y, width, height = row["bbox"]
        people[row["frame"]][row["track"]] = np.array([x, y, x + width, y + height], float)
    return dict(sorted(people.items()))


def _face_places(
    person: int, truth: dict[int, dict[int, np.ndarray]], lines: list[Any]
) -> dict[int, np.ndarray]:
    """The middle of the face, in each frame in which the person is behind nobody whose feet are nearer."""
    frames = [frame for frame, people in truth.items() if person in people]
    bodies = np.array([truth[frame][person] for frame in frames])
    side = HEAD_HEIGHT * np.median(bodies[:, 3] - bodies[:, 1])
    # A labelled box swings with each stride, so a smooth curve is fitted through the middles of its top edge.
    path = [Polynomial.fit(frames, values, 2)(frames) for values in (bodies[:, ::2].mean(1), bodies[:, 1])]
    heads = dict(zip(frames, np.column_stack(path) + np.array([0, side / 2]), strict=True))

    def is_in_view(frame: int, point: np.ndarray) -> bool:
        nearer = [box for box in truth[frame].values() if box[3] > truth[frame][person][3]]
        return not any((box[:2] < point).all() and (point < box[2:]).all() for box in nearer)

    offsets = [
        offset
        for frame, head in heads.items()
        for x, y, width, height in (found["box"] for found in lines[frame]["detections"] if found["score"])
        if np.linalg.norm(offset := np.array([x + width / 2, y + height / 2]) - head) < 0.75 * side
        and is_in_view(frame, head + offset)
        and height < 2 * side
    ]
    faces = {frame: head + np.median(offsets, 0) for frame, head in heads.items()} if offsets else {}
    return {
        frame: np.round([*(face - side / 5), *(face + side / 5)]).astype(int)
        for frame, face in faces.items()
        if is_in_view(frame, face)
    }


def _repeated(clip: Path, folder: Path, repeats: int) -> Path:
    """One long video, without encoding again."""
    path = folder / "long.mp4"
    with av.open(str(path), "w") as long:
        for repeat in range(repeats):
            with av.open(str(clip)) as short:
                source = short.streams.video[0]
                stream = long.streams.video[0] if repeat else long.add_stream_from_template(source)
                for packet in short.demux(source):
                    if packet.pts is not None:
                        packet.pts = packet.dts = packet.pts + repeat * (source.duration or 0)
                        packet.stream = stream
                        long.mux(packet)
    return path


if __name__ == "__main__":
    with pages.recording("docs/archives.md", "benchmarks.video" + " hour" * ("hour" in sys.argv)):
        warm_up("person")
        parts: dict[str, Any] = {part.__name__: part for part in (tracks, blur, speed, hour)}
        with tempfile.TemporaryDirectory() as name:
            for choice in sys.argv[2:] or ["tracks", "blur", "speed"]:
                parts[choice](Path(sys.argv[1], "video", "tud-campus.mp4"), Path(name))
