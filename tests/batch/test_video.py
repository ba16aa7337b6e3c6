"""Reading odd and damaged videos, and what their copies keep."""

import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from clips import beep_time, decode, moving_square, save_clip, zero_middle
from PIL import Image, ImageSequence
from squares import SquareFinder, lines, save, scene, visible

import detector

UNEVEN = [0, 0.033, 0.1, 0.133, 0.9, 1.0, 2.5, 2.6]


def boxes(run):
    return [[found["box"] for found in line["detections"]] for line in lines(run.stdout)]


@pytest.mark.parametrize(
    ("name", "copy", "options"),
    [
        ("v.mp4", "v.mp4", {}),
        ("v.mkv", "v.mkv", {}),
        ("v.webm", "v.webm.mp4", {"codec": "libvpx", "live": "1"}),  # as a browser records, with no duration
        ("v.ts", "v.ts.mp4", {}),
    ],
)
def test_results_and_copies_keep_uneven_timing(detect, name, copy, options):
    save_clip(name, moving_square(8), UNEVEN, **options)
    run = detect(name, "--blur", "out")
    assert run.returncode == 0
    assert [line["time"] for line in lines(run.stdout)] == UNEVEN
    assert decode(f"out/{copy}")[0] == pytest.approx(UNEVEN, abs=0.001)
    with av.open(f"out/{copy}") as file:
        assert file.streams.video[0].codec_context.name == "h264"
        assert 2.6 < file.duration / 1e6 < 2.9
    assert b"SECRET" not in Path("out", copy).read_bytes()


@pytest.mark.parametrize(("turn", "shape", "aspect"), [(0, (64, 96), 2), (90, (96, 64), 0.5)])
def test_copies_are_upright_and_keep_their_pixel_aspect_and_colours(detect, turn, shape, aspect):
    pixels = scene([(8, 8, 16)])
    pixels[40:, 48:] = (90, 120, 220)
    save_clip("v.mp4", [pixels] * 3, aspect=2, turn=turn)
    box = [8, 96 - 24, 16, 16] if turn else [8, 8, 16, 16]
    assert boxes(detect("v.mp4", "--draw", "out"))[0] == [pytest.approx(box, abs=1.5)]
    with av.open("out/v.mp4") as file:
        assert file.streams.video[0].sample_aspect_ratio == aspect
    copy = decode("out/v.mp4")[1][0]
    assert copy.shape[:2] == shape
    assert np.rot90(copy, -turn // 90)[55, 80] == pytest.approx([90, 120, 220], abs=6)


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_mirrored_video_is_searched_as_it_is_shown(detect, turn):
    pixels = scene([(8, 8, 16)])
    save_clip("v.mp4", [pixels] * 2, turn=turn, mirror=True)
    shown = SquareFinder().detect(np.rot90(pixels, turn // 90)[:, ::-1])
    assert boxes(detect("v.mp4"))[1] == [pytest.approx([*shown.xyxy[0, :2], 16, 16], abs=1)]


def test_a_display_matrix_of_zeros_is_ignored(detect):
    content = Path(save_clip("v.mp4", moving_square(2))).read_bytes()
    start = content.index(b"tkhd") + 44
    Path("v.mp4").write_bytes(content[:start] + bytes(36) + content[start + 36 :])
    assert boxes(detect("v.mp4"))[0] == [pytest.approx([0, 8, 16, 16], abs=1)]


def save_planes(name, matrix, planes):
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", 10, {"qp": "0"}, width=32, height=32, pix_fmt="yuv444p")
        stream.codec_context.colorspace = matrix
        frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), planes, np.uint8).T.copy(), "yuv444p")
        frame.colorspace = matrix
        file.mux([*stream.encode(frame), *stream.encode()])


def test_rare_colour_matrices_are_read_or_cost_one_error_line(detect):
    red, green, blue = 16 + np.array([90, 120, 220]) * 219 / 255
    ycgco = [green / 2 + (red + blue) / 4, 128 + green / 2 - (red + blue) / 4, 128 + (red - blue) / 2]
    save_planes("a.mp4", 14, (126, 128, 128))
    save_planes("b.mp4", 8, np.round(ycgco))
    save_planes("c.mp4", 10, (126, 128, 128))
    run = detect(".", "--draw", "out")
    assert run.returncode == 1 and "Cannot read a.mp4: its pixels" in run.stderr
    assert decode("out/b.mp4")[1][0][9, 9] == pytest.approx([90, 120, 220], abs=5)
    assert decode("out/c.mp4")[1][0][9, 9] == pytest.approx([128] * 3, abs=3)


def test_tags_in_another_encoding_do_no_harm(detect):
    path = Path(save_clip("v.mp4", moving_square(2), sound=("aac", 1)))
    path.write_bytes(path.read_bytes().replace(b"SECRET", b"caf\xe9 \xff"))
    assert detect("v.mp4", "--draw", "out", "--keep-audio").returncode == 0


def test_an_odd_size_is_copied(detect):
    save_clip("v.webm", [scene([(8, 8, 16)], size=(95, 63))] * 2, codec="libvpx")
    assert detect("v.webm", "--draw", "out").returncode == 0
    assert decode("out/v.webm.mp4")[1][0].shape == (64, 96, 3)


@pytest.mark.parametrize(("name", "codec"), [("v.mp4", "aac"), ("v.mkv", "libopus"), ("v.ts", "aac")])
def test_sound_is_kept_in_step_only_when_asked_for_and_may_outlast_the_picture(detect, name, codec):
    save_clip(name, moving_square(10), sound=(codec, 4))
    for folder, flags in (("silent", []), ("loud", ["--keep-audio"])):
        run = detect(name, "--blur", folder, *flags)
        assert (run.returncode, len(lines(run.stdout))) == (0, 10), run.stderr
    (copy,) = visible("loud")
    assert beep_time(f"silent/{copy}") is None
    assert beep_time(f"loud/{copy}") == pytest.approx(beep_time(name), abs=0.03)


def test_a_lossless_trim_is_whole(detect):
    with av.open(save_clip("long.mp4", moving_square(30))) as long, av.open("v.mp4", "w") as trimmed:
        stream = trimmed.add_stream_from_template(long.streams.video[0])
        for packet in filter(lambda packet: packet.size, long.demux()):
            shift = int(1.5 / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            trimmed.mux(packet)
    run = detect("v.mp4", "--blur", "out")
    assert (run.returncode, len(lines(run.stdout)), len(decode("out/v.mp4")[0])) == (0, 15, 15)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.mkv", {}),
        ("v.webm", {"codec": "libvpx"}),
        ("v.mp4", {"movflags": "faststart"}),
        ("v.avi", {"codec": "mjpeg"}),
        ("v.avi", {}),
        ("v.flv", {}),
        ("v.ts", {}),
    ],
)
def test_damage_in_the_middle_or_at_the_end_is_an_error(detect, name, options):
    save_clip(f"whole/{name}", moving_square(45, noise=70), **options)
    assert [line["time"] for line in lines(detect("whole").stdout)] == [number / 10 for number in range(45)]
    for folder in ("zeroed", "cut"):
        shutil.copytree("whole", folder)
    zero_middle(f"zeroed/{name}")
    os.truncate(f"cut/{name}", Path("cut", name).stat().st_size * 2 // 3)
    for folder in ("zeroed", "cut")[: 1 if name == "v.ts" else 2]:  # MPEG-TS states no length
        run = detect(folder, "--blur", "out")
        assert (run.returncode, visible("out")) == (1, []), folder
        assert "damaged" in lines(run.stdout)[-1]["error"]


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_stays_animated_and_is_hidden_in_every_frame(detect, suffix):
    frames = [Image.fromarray(scene([(12 * number, 8, 16)])) for number in range(4)]
    durations = [100, 300, 50, 200]
    frames[0].save(
        f"a.{suffix}", save_all=True, append_images=frames[1:], duration=durations, loop=3, lossless=True
    )
    assert "frame" not in lines(detect(f"a.{suffix}").stdout)[0]
    run = detect(f"a.{suffix}", "--blur", "out", "--solid")
    assert [line["time"] for line in lines(run.stdout)] == [0, 0.1, 0.4, 0.45]
    with Image.open(f"out/a.{suffix}") as copy:
        assert copy.info["loop"] == 3
        shown = [
            (np.asarray(f.convert("RGB")).max(), f.info["duration"]) for f in ImageSequence.Iterator(copy)
        ]
    assert [duration for _, duration in shown] == durations and max(shown)[0] < 40


def test_blur_covers_frames_in_which_the_object_was_missed(detect):
    """The square is blue, which the model does not find, at the start, in two gaps and at the end."""
    frames = [scene([(10 + 3 * number, 30, 16)], size=(240, 80)) for number in range(60)]
    for number in [*range(12), 18, *range(25, 45), *range(50, 60)]:
        frames[number] = frames[number][:, :, ::-1].copy()
    save_clip("v.mp4", frames, rate=25)
    run = detect("v.mp4", "--blur", "out", "--solid")
    assert sum(any(found["score"] for found in line["detections"]) for line in lines(run.stdout)) == 17
    copies = decode("out/v.mp4")[1]
    assert len(copies) == 60 and max(copy.max() for copy in copies) < 60
    assert all(np.mean(copy.max(2) > 10) > 0.7 for copy in copies)  # and the rest is still there


def test_blur_turns_photos(detect, monkeypatch):
    model = SquareFinder()
    monkeypatch.setattr("detector.cli.detect_plan.load", lambda name: model)
    save("a.png")
    save_clip("v.mp4", moving_square(2))
    for arguments, turns in (
        ("a.png", 0),
        ("a.png --turns", 1),
        ("a.png --blur b", 1),
        ("v.mp4", 0),
    ):
        detect(*arguments.split())
        assert model.last_turns == turns


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_face_on_its_side_is_hidden_in_video(detect, monkeypatch, quarters):
    monkeypatch.setattr("detector.cli.detect_plan.load", detector.load)
    face = np.array(Image.open(Path(__file__).parents[2] / "data/samples/astronaut.jpg"))[20:220, 125:325]
    save_clip("v.mp4", [np.rot90(face, quarters).copy()] * 2)
    run = detect("v.mp4", "--blur", "out", "--solid")
    assert all(line["detections"][0]["score"] > 0.9 for line in lines(run.stdout))
    assert all(frame[70:130, 70:130].max() < 15 for frame in decode("out/v.mp4")[1])


def test_python_gets_the_frames_and_ids_that_the_command_gets(detect):
    save_clip("v.mp4", moving_square(12))
    frames = list(detector.track("v.mp4", SquareFinder(), every=2))
    printed = lines(detect("v.mp4", "--track", "--every", 2).stdout)
    assert [(f.number, f.time, f.detections.tracks.tolist()) for f in frames] == [
        (line["frame"], line["time"], [found["track"] for found in line["detections"]]) for line in printed
    ]
    assert [frame.detections.tracks.tolist() for frame in frames] == [[1]] * 6
    assert frames[5].image[16, 28, 0] > 200
    with pytest.raises(detector.DetectorError, match="no such file"):
        next(detector.track("missing.mp4", SquareFinder()))


def test_track_takes_any_iterable_of_frames():
    def camera():
        buffer = scene()
        for frame in moving_square(12):
            buffer[:] = frame
            yield buffer

    frames = list(detector.track(camera(), SquareFinder(), rate=10))
    assert [(frame.time, *frame.detections.tracks) for frame in frames] == [(n / 10, 1) for n in range(12)]
    assert np.array_equal([frame.image for frame in frames], moving_square(12))
    with pytest.raises(detector.DetectorError, match="iterable of frames"):
        next(detector.track(scene(), SquareFinder()))


def test_a_video_that_cannot_be_copied_costs_one_error_line(detect):
    path = Path(save_clip("a.mkv", moving_square(3), sound=("libopus", 1)))
    path.write_bytes(path.read_bytes().replace(b"A_OPUS", b"A_NONE"))
    save_clip("b.mp4", moving_square(3))
    run = detect(".", "--blur", "out", "--keep-audio")
    assert (run.returncode, visible("out")) == (1, ["b.mp4"]) and "a.mkv: its sound" in run.stderr


def test_copies_play_in_chromium(detect):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    save_clip("in/v.avi", moving_square(10), codec="mjpeg", sound=("mp2", 1))
    save_clip("in/v.mov", moving_square(10), aspect=2)
    save_clip("in/v.mkv", moving_square(10))
    detect("in", "--draw", "out", "--keep-audio")
    script = """async name => {
        const video = Object.assign(document.createElement("video"), {src: name, muted: true});
        await video.play();
        await new Promise(done => video.onended = done);
        return [video.videoWidth, video.videoHeight, Math.round(video.duration * 5) / 5];
    }"""
    Path("out/page.html").touch()
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.goto(Path("out/page.html").absolute().as_uri())
        played = [page.evaluate(script, name) for name in ("v.avi.mp4", "v.mov", "v.mkv")]
    assert played == [[96, 64, 1], [192, 64, 1], [96, 64, 1]]
