"""Small videos of every odd kind, made and inspected with PyAV."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from squares import scene


def moving_square(count, noise=0):
    """Noise makes each frame take room in the file."""
    chance = np.random.default_rng(0)
    frames = (scene([(2 * number % 80, 8, 16)]) for number in range(count))
    return [np.maximum(frame, chance.integers(0, noise + 1, (64, 96, 1), np.uint8)) for frame in frames]


def save_clip(
    target,
    frames,
    times=None,
    codec="libx264",
    rate=10,
    aspect=None,
    turn=0,
    mirror=False,
    sound=None,
    format=None,
    **options,
):
    """`sound` is a codec and a number of seconds, of which only the time from 0.5 to 0.6 s is loud."""
    if isinstance(target, str):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
    with av.open(target, "w", format, container_options=options) as file:
        file.metadata["title"] = "SECRET"
        stream = file.add_stream(codec, rate, {"g": "10"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        audio = file.add_stream(sound[0], 48_000, layout="mono") if sound else None
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number if times is None else round(1000 * times[number])
            frame.time_base = Fraction(1, rate if times is None else 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            clock = np.arange(int(48_000 * sound[1])) / 48_000
            wave = 0.5 * np.sin(3000 * clock) * (np.abs(clock - 0.55) < 0.05)
            samples = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            file.mux([*audio.encode(samples), *audio.encode()])
    return target


def decode(path):
    """Each frame's time from the first, and its pixels."""
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
        return [frame.time - frames[0].time for frame in frames], [
            f.to_ndarray(format="rgb24") for f in frames
        ]


def beep_time(path):
    """When the sound gets loud, from the first frame. None if there is no sound."""
    with av.open(str(path)) as file:
        if not file.streams.audio:
            return None
        picture = file.streams.video[0]
        for frame in file.decode(audio=0):
            if (loud := np.abs(frame.to_ndarray()[0]) > 0.2).any():
                return (
                    frame.time
                    + loud.argmax() / frame.sample_rate
                    - float(picture.start_time * picture.time_base)
                )
    raise AssertionError("The sound is silent.")


def zero_middle(path):
    content = bytearray(Path(path).read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third)
    Path(path).write_bytes(content)
