"""The tracker, the coverage and the counting, on made-up detections."""

import motmetrics
import numpy as np
import pytest

from detector.scanning.boxes import covered, iou
from detector.scanning.detections import Detections
from detector.tracking.coverage import Coverage
from detector.tracking.motion import Motion
from detector.tracking.regions import EventFinder, Line, Sighting, Zone
from detector.tracking.tracker import Tracker

BLANK = np.zeros((480, 640, 3), np.uint8)


def box(x, y=200, width=40, height=100):
    return [x, y, x + width, y + height]


def found(boxes, scores=0.9, labels="a"):
    count = len(boxes)
    return Detections(
        np.reshape(boxes, (-1, 4)).astype(float), np.full(count, scores), np.full(count, labels)
    )


def ids(frames, rate=25, images=None):
    tracker, decided = Tracker({"a": 0.5, "b": 0.5}), []
    for number, frame in enumerate(frames):
        decided += tracker.add(number / rate, images[number] if images else BLANK, frame, None)
    return [each.tracks.tolist() for each, _ in decided + tracker.finish()]


def test_the_motion_model_is_a_kalman_filter():
    chance = np.random.default_rng(0)
    motion, state, covariance = (
        Motion(0, np.array(box(0.0))),
        np.array([20.0, 0]),
        np.diag([0.0025, 1.875**2]),
    )
    time = 0
    for step in chance.uniform(0.02, 0.3, 20):
        time, x = time + step, 50 * time + chance.normal()
        move = np.array([[1, step], [0, 1]])
        state, covariance = move @ state, move @ covariance @ move.T + step * np.diag([0.075, 1.0546875])
        assert motion.box_at(time)[0] + 20 == pytest.approx(state[0])
        gain = covariance[0] / (covariance[0, 0] + 0.0025)
        state, covariance = state + gain * (x + 20 - state[0]), covariance - np.outer(gain, covariance[0])
        motion.update(time, np.array(box(x)))


@pytest.mark.parametrize("rate", [5, 30])
def test_a_noisy_crowd_gets_one_id_each(rate):
    chance = np.random.default_rng(0)
    starts, speeds = np.linspace(60, 560, 8), chance.uniform(30, 70, 8) * np.repeat([1, -1], 4)
    heights = chance.uniform(100, 300, 8)
    tracker, decided = Tracker({"a": 0.5}), []
    for time in np.arange(0, 4, 1 / rate):
        truth = np.array([box(x, y) for x, y in zip(starts + speeds * time, heights, strict=True)])
        seen = truth[chance.random(8) > 0.15]
        boxes = [*(seen + chance.normal(0, 2, seen.shape)), box(*chance.uniform(0, 600, 1), 0, 20, 30)]
        decided += tracker.add(time, BLANK, found(boxes, chance.uniform(0.4, 1, len(boxes))), truth)
    scorer = motmetrics.MOTAccumulator(auto_id=True)
    for tracked, truth in decided + tracker.finish():
        distances = 1 - iou(truth, tracked.xyxy)
        scorer.update(range(8), tracked.tracks, np.where(distances > 0.5, np.nan, distances))
    assert motmetrics.metrics.create().compute(scorer, metrics=["idf1"]).idf1.item() > 0.8
    assert len({number for tracked, _ in decided for number in tracked.tracks}) <= 9


def test_weak_detections_continue_a_track_and_start_none():
    frames = [found([box(3 * n), box(400)], [0.9 if n < 10 else 0.2, 0.2]) for n in range(90)]
    assert ids(frames) == [[1]] * 90


def test_a_flash_gets_no_id_and_classes_do_not_mix():
    frames = [found([box(100), *[box(400)] * (n in (4, 5))], labels="ab"[n >= 10]) for n in range(20)]
    assert ids(frames) == [[1]] * 10 + [[2]] * 10


def test_an_id_outlasts_an_occlusion_but_not_a_walk_out_of_the_picture():
    assert ids([found([box(4 * n)] * (not 20 <= n < 55)) for n in range(70)])[-1] == [1]
    there_and_back = [*range(500, 620, 4), *[None] * 20, *range(616, 500, -4)]
    assert ids([found([] if x is None else [box(x)]) for x in there_and_back])[-1] == [2]


def test_colour_tells_apart_two_that_meet_and_turn_back():
    frames, images = [], []
    for gap in [*range(60, 0, -6), 1, *range(6, 60, 6)]:
        boxes = [box(300 - gap // 2, 200), box(300 + gap // 2, 260)]
        images.append(BLANK.copy())
        for (left, top, right, bottom), shade in zip(boxes, (250, 90), strict=True):
            images[-1][top:bottom, left:right] = shade
        frames.append(found(boxes))
    assert ids(frames, 5, images) == [[1, 2]] * len(frames)


@pytest.mark.parametrize("seed", range(5))
def test_coverage_holds_a_swaying_object_through_dropped_detections(seed):
    chance = np.random.default_rng(seed)
    times = np.arange(100) / 25
    truth = np.array([box(50 + 110 * time, 200 + 3 * np.sin(12 * time), 24, 30) for time in times])
    is_seen = (chance.random(100) < 0.4) & (np.abs(times - 2) < 1.3) & (np.abs(times - 2) > 0.3)
    is_seen[[20, 80]] = True  # within a second of each end
    coverage = Coverage({"a": 0.5})
    for time, true, seen in zip(times, truth, is_seen, strict=True):
        coverage.add(
            time,
            BLANK,
            found([box(500, 20), *[true + chance.normal(0, 1, 4)] * int(seen)], [0.1, 0.9][: 1 + seen]),
        )
    for time, true in zip(times, truth, strict=True):
        regions = coverage.regions(time)
        margin = 0.2 * (regions[:, 2:] - regions[:, :2])
        assert covered(true[None], regions + np.hstack([-margin, margin])).max() > 0.95
        assert regions[:, 3].min() > 150  # the weak one at the top is never hidden
    assert len(coverage.regions(9)) == 0


def events(region, points):
    finder = EventFinder([region])
    seen = [finder.add(n, [Sighting(n, n, 1, "a", point, 40)]) for n, point in enumerate(points)]
    return [(e.at.frame, e.kind, e.direction, e.seconds) for step in [*seen, finder.end()] for e in step]


@pytest.mark.parametrize("ends", [((100, 0), (100, 50)), ((100, 50), (100, 0))])
def test_a_line_counts_real_crossings_between_its_ends(ends):
    line = Line("line", *ends)
    dither = [(x, 20) for x in (80, 99, 101, 99, 100, 102, 120, 90)]
    assert events(line, dither) == [(5, "cross", "right", None), (7, "cross", "left", None)]
    assert events(line, [(80, 70), (120, 70), (120, 20), (80, 20)]) == [(3, "cross", "left", None)]
    flat = Line("line", ends[0][::-1], ends[1][::-1])
    assert [event[2] for event in events(flat, [point[::-1] for point in dither])] == ["down", "up"]


def test_a_concave_zone_gives_each_stay():
    cup = Zone("zone", ((0, 0), (30, 0), (30, 70), (70, 70), (70, 0), (100, 0), (100, 100), (0, 100)))
    assert events(cup, [(x, 30) for x in (10, 20, 50, 60, 80, 90)]) == [
        (0, "enter", "appeared", None),
        (2, "exit", "out", 2),
        (4, "enter", "in", None),
        (5, "exit", "vanished", 1),
    ]


def test_a_narrow_box_is_hidden_with_room_for_jitter_that_is_equal_on_all_sides():
    coverage = Coverage({"a": 0.5})
    coverage.add(0, BLANK, found([box(100, 200, 10, 40)]))
    assert coverage.regions(0).tolist() == [[98, 198, 112, 242]]
