"""The tracker, the coverage and the counting, on made-up detections."""

import tracemalloc
from dataclasses import replace

import cv2
import motmetrics
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from detector import DetectorError
from detector.scanning.boxes import covered, iou
from detector.scanning.detections import Detections
from detector.tracking.association import _best_pairs
from detector.tracking.coverage import Coverage, with_room_for_jitter
from detector.tracking.motion import Motion
from detector.tracking.regions import Line, Zone
from detector.tracking.tracker import Tracker, in_hindsight

BLANK = np.zeros((480, 640, 3), np.uint8)


def box(x, y=200, width=40, height=100):
    return [x, y, x + width, y + height]


def found(boxes, scores=0.9, labels="a"):
    count = len(boxes)
    return Detections(
        np.reshape(boxes, (-1, 4)).astype(float), np.full(count, scores), np.full(count, labels)
    )


def ids(frames, rate=25, images=None):
    given = ((frame, images[n] if images else BLANK, None, None) for n, frame in enumerate(frames))
    return [each.tracks[each.tracks > 0].tolist() for each, _ in in_hindsight(Tracker(0.5, rate), given)]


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
    frames = []
    for time in np.arange(0, 4, 1 / rate):
        truth = np.array([box(x, y) for x, y in zip(starts + speeds * time, heights, strict=True)])
        seen = truth[chance.random(8) > 0.15]
        boxes = [*(seen + chance.normal(0, 2, seen.shape)), box(*chance.uniform(0, 600, 1), 0, 20, 30)]
        frames.append((found(boxes, chance.uniform(0.4, 1, len(boxes))), BLANK, time, truth))
    decided = [(each[each.tracks > 0], truth) for each, truth in in_hindsight(Tracker(0.5), frames)]
    scorer = motmetrics.MOTAccumulator(auto_id=True)
    for tracked, truth in decided:
        distances = 1 - iou(truth, tracked.xyxy)
        scorer.update(range(8), tracked.tracks, np.where(distances > 0.5, np.nan, distances))
    assert motmetrics.metrics.create().compute(scorer, metrics=["idf1"]).idf1.item() > 0.8
    assert len({number for tracked, _ in decided for number in tracked.tracks}) <= 9


def test_pairs_are_chosen_as_by_the_hungarian_method():
    chance = np.random.default_rng(0)
    for _ in range(100):
        table = chance.random(shape := chance.integers(1, 7, 2)) * (chance.random(shape) < 0.5)
        table[0, 0] = 0.5
        chosen = _best_pairs(*table.nonzero(), table[table.nonzero()])
        assert table[chosen].sum() == pytest.approx(table[linear_sum_assignment(table, maximize=True)].sum())


def test_weak_detections_continue_a_track_and_start_none():
    frames = [found([box(3 * n), box(400)], [0.9 if n < 10 else 0.2, 0.2]) for n in range(90)]
    assert ids(frames) == [[1]] * 90


def test_a_flash_gets_no_id_and_a_part_does_not_take_the_id_of_its_whole():
    frames = [found([box(100), *[box(400)] * (n in (4, 5))]) for n in range(10)]
    assert ids(frames + [found([box(100, height=40)], labels="b")] * 10) == [[1]] * 10 + [[2]] * 10


@pytest.mark.parametrize("labels", ["a" * 11 + "b" * 9 + "a" * 10, "b" * 9 + "a" * 21, ["ab"] * 30])
def test_a_track_has_one_class(labels):
    frames = (
        found([box(4 * n)] * len(each), [0.9, 0.8][: len(each)], list(each)) for n, each in enumerate(labels)
    )
    decided = in_hindsight(Tracker(0.5), ((frame, BLANK, None, None) for frame in frames), delay=5)
    assert [(*each.labels[each.tracks > 0], *each.tracks[each.tracks > 0]) for each, _ in decided] == [
        ("a", 1)
    ] * 30


@pytest.mark.parametrize(("speed", "rate"), [(4, 15), (-4, 15), (2, 30)])
def test_a_box_that_narrows_behind_a_bus_keeps_its_speed(speed, rate):
    frames = []
    for left in 300 + speed * np.arange(-400 // abs(speed) // 2, 400 // abs(speed) // 3):
        parts = [(left, min(left + 80, 280)), (max(left, 410), left + 80)]
        frames.append(found([[a, 100, b, 260] for a, b in parts if b - a > 16]))
    assert {number for each in ids(frames, rate) for number in each} == {1}


@pytest.mark.parametrize("is_plain", [False, True])
def test_ids_stay_when_the_camera_jumps_by_the_gap_between_neighbours(is_plain):
    scenery = cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 60, 3), np.uint8), (960, 480)) * (
        not is_plain
    )
    for left in (400, 470, 540):
        scenery[200:300, left : left + 40] = 200
    views = [160] * 8 + [230] * 3 + [140] * 3
    frames = [found([box(left - view) for left in (400, 470, 540)]) for view in views]
    assert ids(frames, images=[scenery[:, view : view + 640] for view in views]) == [[1, 2, 3]] * 14


@pytest.mark.parametrize("rate", [1, 25])
def test_steps_of_two_box_sizes_are_followed(rate):
    frames = [found([box(20 + 140 * n, 20, 60), box(580 - 140 * n, 300, 60)]) for n in range(5)]
    assert ids(frames, rate) == [[1, 2]] * 5


def test_a_crowd_costs_no_table_of_all_pairs():
    places = np.array([box(30 * x, 30 * y, 20, 20) for x in range(50) for y in range(40)])
    tracker, image = Tracker(), np.zeros((1200, 1500, 3), np.uint8)
    tracker.update(found(places), image)
    tracemalloc.start()
    tracked = tracker.update(found(places[::-1] + 2), image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tracked.tracks.tolist() == list(range(2000, 0, -1)) and peak < 100e6


def test_a_loop_gets_ids_at_once_in_the_first_frame_and_after_a_proof_later():
    tracker = Tracker(rate=10)
    frames = [found([box(100), *[box(400)] * (n > 1)]) for n in range(4)]
    assert [tracker.update(frame, BLANK[..., 0]).tracks.tolist() for frame in frames] == [
        [1],
        [1],
        [1],
        [1, 2],
    ]
    with pytest.raises(DetectorError, match="new Tracker"):
        tracker.update(frames[0], time=0)


def test_an_id_outlasts_an_occlusion_but_not_a_walk_out_of_the_picture():
    assert ids([found([box(4 * n)] * (not 20 <= n < 55)) for n in range(70)])[-1] == [1]
    there_and_back = [*range(500, 620, 4), *[None] * 20, *range(616, 500, -4)]
    assert ids([found([] if x is None else [box(x)]) for x in there_and_back])[-1] == [2]


def passing_pair(chance, rate):
    """Two slow walkers, whose boxes swing with their strides, and are detected as one while they overlap."""
    speeds, phases = chance.uniform(15, 40, 2) * (1, -1), chance.uniform(0, 6, 2)
    for time in np.arange(-1.5, 1.5, 1 / rate):
        widths = 40 + 10 * np.sin(10 * time + phases)
        pair = np.array(
            [box(x, width=w) for x, w in zip(300 + speeds * time - widths / 2, widths, strict=True)]
        )
        pair += chance.normal(0, 2, (2, 4))
        is_merged = abs((speeds[0] - speeds[1]) * time) < 35
        yield found([[*pair.min(0)[:2], *pair.max(0)[2:]]] if is_merged else pair)


@pytest.mark.parametrize("rate", [10, 25])
def test_two_that_share_one_box_as_they_pass_keep_their_ids(rate):
    chance = np.random.default_rng(0)
    ends = [ids(passing_pair(chance, rate), rate)[-1] for _ in range(30)]
    assert ends.count([1, 2]) >= 28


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
    frames = []
    for time, true, seen in zip(times, truth, is_seen, strict=True):
        frame = found([box(500, 20), *[true + chance.normal(0, 1, 4)] * int(seen)], [0.1, 0.9][: 1 + seen])
        frames.append((time, frame, coverage.link(time, BLANK, frame)))
        coverage.add(*frames[-1])
    for frame, true in zip(frames, truth, strict=True):
        regions = with_room_for_jitter(coverage.decide(*frame, 640, 480)[0]).xyxy
        margin = 0.2 * (regions[:, 2:] - regions[:, :2])
        assert covered(true[None], regions + np.hstack([-margin, margin])).max() > 0.95
        assert regions[:, 3].min() > 150  # the weak one at the top is never hidden
    assert len(coverage.decide(9, found([]), [], 640, 480)[0]) == 0


def events(region, points):
    frames = (replace(found([box(x - 20, y - 20, 40, 40)]), tracks=np.array([1])) for x, y in points)
    seen = [region.update(frame, BLANK, n, n) for n, frame in enumerate(frames)]
    return [(e.frame, e.kind, e.direction, e.seconds) for step in [*seen, region.end()] for e in step]


@pytest.mark.parametrize("ends", [((100, 0), (100, 50)), ((100, 50), (100, 0))])
def test_a_line_counts_real_crossings_between_its_ends(ends):
    line = Line(*ends)
    dither = [(x, 20) for x in (80, 99, 101, 99, 100, 102, 120, 90)]
    assert events(line, dither) == [(5, "cross", "right", None), (7, "cross", "left", None)]
    assert events(line, [(80, 70), (120, 70), (120, 20), (80, 20)]) == [(3, "cross", "left", None)]
    flat = Line(ends[0][::-1], ends[1][::-1])
    assert [event[2] for event in events(flat, [point[::-1] for point in dither])] == ["down", "up"]


def test_a_concave_zone_gives_each_stay():
    cup = Zone(((0, 0), (30, 0), (30, 70), (70, 70), (70, 0), (100, 0), (100, 100), (0, 100)))
    assert events(cup, [(x, 30) for x in (10, 20, 50, 60, 80, 90)]) == [
        (0, "enter", "appeared", None),
        (2, "exit", "out", 2),
        (4, "enter", "in", None),
        (5, "exit", "vanished", 1),
    ]


def test_a_narrow_box_is_hidden_with_room_for_jitter_that_is_equal_on_all_sides():
    assert with_room_for_jitter(found([box(100, 200, 10, 40)])).xyxy.tolist() == [[98, 198, 112, 242]]


def test_a_zone_in_fractions_goes_by_feet_even_at_the_pictures_edge():
    floor = Zone([(0.5, 0.9), (1, 0.9), (1, 1), (0.5, 1)], feet=True)
    assert events(floor, [(300, 460), (340, 460), (340, 420), (340, 400)]) == [
        (1, "enter", "in", None),
        (3, "exit", "out", 2),
    ]
    assert floor.counts == {"enter": 1, "exit": 1}
    assert events(Zone([(0, 0), (1, 0), (1, 1), (0, 1)]), [(9, 9)])[0][2] == "appeared"


@pytest.mark.parametrize(
    "make",
    [
        lambda: Line((700, 0), (700, 480)),
        lambda: Line((0, 0), (0, 1)),
        lambda: Line((600, -100), (800, 100)),
        lambda: Line((5, 5), (5, 5)),
        lambda: Line((5, 5), (5, np.nan)),
        lambda: Zone([(640, 0), (700, 0), (700, 90)]),
        lambda: Zone([(0, 0), (50, 50), (90, 90)]),
        lambda: Zone([]),
    ],
)
def test_a_region_that_nothing_could_meet_is_refused(make):
    with pytest.raises(DetectorError):
        make().update(found([]), BLANK)
