"""Tracking, hiding and speed on TUD-Campus: python -m benchmarks.video DATA [tracks] [blur] [speed] [memory]

Without a choice, all but `memory` run. That one tracks an hour of video, and takes about ten minutes.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import av
import motmetrics
import numpy as np

from benchmarks.command import measure, warm_up
from detector.io.video import open_video
from detector.scanning.boxes import covered, iou

TRACKING = ("--model", "person", "--track", "--jobs", 2)
HEAD_HEIGHT = 0.13  # of a standing person's
BLACK = 12


def tracks(clip: Path, folder: Path) -> None:
    measure(clip, *TRACKING, "--out", folder / "tracks.txt")
    found = np.loadtxt(folder / "tracks.txt", delimiter=",", ndmin=2)
    scorer = motmetrics.MOTAccumulator(auto_id=True)
    truth = _people(clip)
    for frame, people in truth.items():
        rows = found[found[:, 0] == frame + 1]
        boxes = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]) - 1
        distances = 1 - iou(np.array(list(people.values())), boxes)
        scorer.update(list(people), rows[:, 1].astype(int), np.where(distances > 0.5, np.nan, distances))
    scores = motmetrics.metrics.create().compute(scorer, metrics=["idf1", "mota", "num_switches"]).iloc[0]
    print(f"IDF1 {scores.idf1:.3f}, MOTA {scores.mota:.3f}, {scores.num_switches:.0f} id switches")
    print(f"{len(set(found[:, 1]))} people counted, of {len(set().union(*truth.values()))}")


def blur(clip: Path, folder: Path) -> None:
    """The clip has no face labels, so each head is placed by its person's box, and looked up in the copy."""
    measure(clip, "--blur", folder / "hidden", "--solid", "--out", folder / "faces.jsonl")
    lines = [json.loads(line) for line in (folder / "faces.jsonl").read_text().splitlines()]
    truth = _people(clip)
    in_view, bare, detected = defaultdict(list), defaultdict(list), set()
    with open_video(str(folder / "hidden" / clip.name)) as copy:
        for number, _, picture in copy.frames():
            faces = np.array([found["box"] for found in lines[number]["detections"]]).reshape(-1, 4)
            faces[:, 2:] += faces[:, :2]
            for person, head in _visible_heads(truth[number], picture.width).items():
                left, top, right, bottom = head.round().astype(int)
                in_view[person].append(number)
                if (picture.pixels[top:bottom, left:right].max(2) <= BLACK).mean() < 0.5:
                    bare[person].append(number)
                if (covered(head[None], faces) > 0.5).any():
                    detected.add(person)
    for person in sorted(in_view):
        verdict = (
            f"uncovered in {len(bare[person])} {bare[person] or ''}"
            if person in detected
            else "never detected"
        )
        print(f"person {person}: head in view in {len(in_view[person])} frames, {verdict}")
    print(
        f"{len(detected)} faces are hidden, and uncovered {sum(len(bare[each]) for each in detected)} times"
    )


def speed(clip: Path, folder: Path) -> None:
    long, results = _repeated(clip, folder, 30), folder / "found.jsonl"
    for label, options in (("tracking", []), ("tracking with --draw", ["--draw", folder / "drawn"])):
        cost = measure(long, *TRACKING, "--out", results, *options)
        frames = results.read_bytes().count(b"\n")
        print(f"{label}: {frames} frames of 640×480 in {cost}: {frames / cost.seconds:.0f} frames a second")


def memory(clip: Path, folder: Path) -> None:
    for label, repeats in (("a minute", 21), ("an hour", 1268)):
        options = ("--line", "320,0,320,480", "--out", folder / "found.csv")
        print(f"{label}: {measure(_repeated(clip, folder, repeats), *TRACKING, *options)}", flush=True)


def _people(clip: Path) -> dict[int, dict[int, np.ndarray]]:
    """By frame and person, the edges of the whole body."""
    people: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for row in json.loads(clip.with_suffix(".boxes.json").read_text()):
        x, y, width, height = row["bbox"]
        people[row["frame"]][row["track"]] = np.array([x, y, x + width, y + height], float)
    return dict(sorted(people.items()))


def _visible_heads(people: dict[int, np.ndarray], width: int) -> dict[int, np.ndarray]:
    """The middle of each head that is in the frame, and not behind someone whose feet are nearer."""
    heads = {}
    for person, (left, top, right, bottom) in people.items():
        side = HEAD_HEIGHT * (bottom - top)
        head = np.array([(left + right) / 2, top + 0.6 * side] * 2) + side * np.array([-1, -1, 1, 1]) / 4
        nearer = np.array([box for box in people.values() if box[3] > bottom]).reshape(-1, 4)
        if head[0] >= 0 and head[2] <= width and not covered(head[None], nearer).any():
            heads[person] = head
    return heads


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
    warm_up("person")
    parts = {part.__name__: part for part in (tracks, blur, speed, memory)}
    with tempfile.TemporaryDirectory() as name:
        for choice in sys.argv[2:] or ["tracks", "blur", "speed"]:
            parts[choice](Path(sys.argv[1], "video", "tud-campus.mp4"), Path(name))
