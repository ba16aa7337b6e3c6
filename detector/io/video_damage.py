"""Telling a damaged video from one that is whole but odd, while it is decoded.

The number of frames that a file states proves nothing: a lossless trim hides some, and many containers
only estimate it. Nor does a pause between frames, since the rate may vary. What counts is an error of
the decoder, a pause in a file that the demuxer could not follow, or data that ends before its stated time.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any

_PAUSE_SECONDS, _MOST_PAUSES = 0.005, 2000  # while a camera has no frame ready

_log_lock = threading.Lock()


class Inspection:
    """The evidence about one container.

    Args:
        listens: attend to FFmpeg's log. A live source does not, since it would hold the log while it waits.
    """

    def __init__(self, listens: bool = True) -> None:
        self._listens = listens
        self._complainers: set[str] = set()
        self._is_suspect = False
        self._damaged_at: float | None = None
        self._shown_until = self._data_until = 0.0
        self._packets = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        """A demuxer that skips unreadable bytes says so only in the log, which PyAV has turned off."""
        from av import logging

        if not self._listens:
            yield
            return
        with _log_lock:
            level, (errors, _) = logging.get_level(), logging.get_last_error()
            logging.set_level(logging.PANIC if level is None else level)
            try:
                yield
            finally:
                logging.set_level(level)
            count, last = logging.get_last_error()
            if count != errors and last:
                self._complainers.add(last[1])

    def decode(self, container: Any, stream: Any) -> Iterator[Any]:
        """Every frame that can be decoded, also after one that cannot."""
        from av import FFmpegError

        has_started = False  # a recording may start between key frames
        for packet in self._demux(container, stream):
            has_started |= packet is not None and packet.is_keyframe
            try:
                yield from stream.decode(packet)
            except FFmpegError:
                if has_started:
                    self._note_damage(self._shown_until)

    def check_frame(self, frame: Any, time: float, due: float, step: float) -> None:
        """`due` is when the frame would come at the usual rate, which has one each `step` seconds."""
        if frame.is_corrupt or (self._is_suspect and due and time > due + 0.6 * step):
            self._note_damage(min(time, due))
        self._shown_until = time + step

    def verdict(self, container: Any, stream: Any, step: float) -> str | None:
        """What is wrong with a file that has been read to its end, if anything."""
        stated = (container.duration or 0) / 1e6
        allowed = 1.5 * step if self._is_suspect else max(2 * step, min(stated / 10, 2))
        if container.format.name == "avi":  # its header counts frames, and FFmpeg's duration only the bytes
            stated, allowed = stream.frames * float(stream.time_base), 2 * step
        has_every_packet = 0 < stream.frames <= self._packets
        if not has_every_packet and stated - self._data_until > allowed:
            return f"the video is damaged or cut short: it holds {self._data_until:.1f} s of {stated:.1f} s"
        if self._damaged_at is not None:
            return f"the video is damaged at {self._damaged_at:.1f} s"
        return None

    def _demux(self, container: Any, stream: Any) -> Iterator[Any]:
        """The picture's packets and then None. Sound counts toward the length, since it may last longer."""
        from av import FFmpegError

        packets = _patiently(container)
        while True:
            try:
                with self.listening():
                    packet = next(packets, None)
            except (FFmpegError, IndexError):  # the latter if junk passes for a new stream
                self._note_damage(self._shown_until)
                packet = None
            self._is_suspect |= container.format.name in self._complainers
            if packet is None:
                break
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                end = (start + (packet.duration or 0)) * float(packet.time_base)
                self._data_until = max(self._data_until, end)
            if packet.size and packet.stream_index == stream.index:
                self._is_suspect |= packet.is_corrupt
                self._packets += 1
                yield packet
        yield None

    def _note_damage(self, time: float) -> None:
        if self._damaged_at is None:
            self._damaged_at = time


def _patiently(container: Any) -> Iterator[Any]:
    """Its packets. A camera may say that none is ready yet, which ends PyAV's loop but not the video."""
    pauses = 0
    while True:
        try:
            for packet in container.demux():
                pauses = 0
                yield packet
            return
        except BlockingIOError:
            if (pauses := pauses + 1) > _MOST_PAUSES:
                raise
            sleep(_PAUSE_SECONDS)
