"""Live video: a camera, a stream's URL or standard input, read by a thread that keeps up with it."""

import os
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from detector.io.picture import Frame
from detector.io.unreadable import UnreadableError
from detector.io.video import NOT_A_VIDEO, Video, open_container
from detector.io.video_damage import Inspection

STANDARD_INPUT = "-"
RECONNECT_SECONDS = 15.0
"""For how long a broken stream is tried again, by default."""

_TIMEOUT_SECONDS = 10.0
_WAITING_FRAMES = 4
_TOLERATED_DELAY = 0.5
_POLL_SECONDS = 0.05
_SHORTEST_STEP = 1 / 60


def is_live(argument: str) -> bool:
    """A file or folder that has such a name comes first."""
    looks_live = argument.isdecimal() or "://" in argument
    return argument == STANDARD_INPUT or (looks_live and not os.path.lexists(argument))


def without_secrets(url: str) -> str:
    """The URL without its user and password, and without any parameter, since secrets go by many names."""
    scheme, separator, rest = url.partition("://")
    user, _, place = rest.rpartition("@")
    if "?" in user or "=" in user:
        return f"{scheme}{separator}***"  # there is no telling whether the @ is in a parameter
    return scheme + separator + re.sub(r"(?s)([?=;&#]).*", r"\1***", place)


class LiveVideo:
    """A source that does not wait. When the reader of its frames falls behind, the oldest are dropped.

    A source that states its duration, such as a file that is piped in or served over HTTP, is a recording.
    It can wait, so none of its frames is dropped.

    Attributes:
        name: what results and messages call it. It holds no password.
        file_name: the name of its copy.
        position: the number of the next frame. Dropped frames have numbers too.
        rate, colours, origin, end: as those of a `Video`, once a frame has come.
    """

    length, origin = 0, 0.0
    rate: Fraction
    colours: tuple[int, int, int]
    end: float

    def __init__(
        self,
        address: str,
        reconnect: float = RECONNECT_SECONDS,
        notify: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._address, self._reconnect, self._notify = address, reconnect, notify
        self.name = without_secrets(address)
        stem = (
            "stdin" if address == STANDARD_INPUT else f"camera-{address}" if address.isdecimal() else "stream"
        )
        self.file_name = f"{stem}.mp4"
        self.position = self.dropped = 0
        self._changed = threading.Condition()
        self._waiting: deque[tuple[int, float, Video, Any]] = deque()
        self._is_over = False
        self._error: Exception | None = None
        self._started = self._latest = self._arrival = 0.0

    def frames(self, every: int = 1, max_pixels: int | None = None) -> Iterator[Frame]:
        """Until the source ends or `stop` is called. One that is lost for good raises UnreadableError."""
        reader = threading.Thread(target=self._read, args=(every, max_pixels), daemon=True)
        reader.start()
        try:
            while self._waiting or not self._is_over:
                with self._changed:
                    if not self._changed.wait_for(lambda: self._waiting, _POLL_SECONDS):
                        continue
                    number, seconds, video, frame = self._waiting.popleft()
                    self._changed.notify_all()
                yield Frame(number, seconds, video.picture(frame))
        finally:
            self.stop()
            reader.join(4 * _POLL_SECONDS)
        if self._error:
            raise self._error

    def stop(self) -> None:
        """End the frames as if the source had. A signal handler may call this."""
        self._is_over = True

    def _read(self, every: int, max_pixels: int | None) -> None:
        try:
            is_done = self._read_connection(every, max_pixels)
            while not (is_done or self._is_over):
                self._notify(f"{self.name} broke off after {self.position:,} frames; reopening it.")
                is_done = self._reopen(every, max_pixels)
        except Exception as error:
            self._error = None if self._is_over else error
        finally:
            self.stop()

    def _reopen(self, every: int, max_pixels: int | None) -> bool:
        deadline, pause = time.monotonic() + self._reconnect, 0.25
        while not self._is_over:
            if time.monotonic() + pause > deadline:
                cause = f"it broke off, and did not come back within {self._reconnect:g} s (see --reconnect)"
                raise UnreadableError(self.name, cause)
            time.sleep(pause)
            with suppress(UnreadableError):
                return self._read_connection(every, max_pixels)
            pause = min(2 * pause, 2.0)
        return True

    def _read_connection(self, every: int, max_pixels: int | None) -> bool:
        """Queue the frames of one connection, and say whether the source has reached its proper end."""
        with self._connect() as container:
            inspection = Inspection(listens=False)
            video = Video(self.name, container, max_pixels, inspection)
            is_recording = bool(container.duration)
            has_clock = container.format.name not in ("mpjpeg", "mjpeg")  # FFmpeg assumes 25 frames a second
            offset = None
            for seconds, frame in video.decoded():
                now = time.monotonic()
                if not self.position:
                    self._started, offset = now, 0.0
                elif offset is None or not has_clock:
                    pause = now - self._arrival if has_clock else now - self._started - self._latest
                    offset = self._latest + max(pause, _SHORTEST_STEP) - seconds
                self._latest, self._arrival = seconds + offset, now
                self.rate, self.colours, self.end = video.rate, video.colours, self._latest + 1 / video.rate
                if self.position % every == 0:
                    self._queue((self.position, self._latest, video, frame), may_drop=not is_recording)
                self.position += 1
                if self._is_over:
                    return True
            if not video.position:
                raise UnreadableError(self.name, self._hint("no frame of it can be decoded"))
            damage = video.damage() if is_recording else None
        if damage and self._address == STANDARD_INPUT:
            raise UnreadableError(self.name, damage)
        return self._address == STANDARD_INPUT or (is_recording and not damage)

    def _queue(self, entry: tuple[int, float, Video, Any], may_drop: bool) -> None:
        """Frames that come early, in a burst, wait for room. Only those that are overdue are dropped."""
        with self._changed:
            while len(self._waiting) >= _WAITING_FRAMES and not self._is_over:
                if may_drop and time.monotonic() - self._started > self._waiting[0][1] + _TOLERATED_DELAY:
                    self._waiting.popleft()
                    self.dropped += 1
                else:
                    self._changed.wait(_POLL_SECONDS)
            self._waiting.append(entry)
            self._changed.notify_all()

    def _connect(self) -> Any:
        import av

        options = {"analyzeduration": "1000000"}  # FFmpeg would hold back the first five seconds
        try:
            if self._address == STANDARD_INPUT:
                return open_container("fd:", options=options)
            if self._address.isdecimal():
                return open_container(**_camera(self._address), timeout=_TIMEOUT_SECONDS)
            options["rtsp_flags"] = "prefer_tcp"  # lost packets would smear the picture
            return open_container(self._address, options=options, timeout=_TIMEOUT_SECONDS)
        except av.FFmpegError as error:
            known = {
                av.InvalidDataError: NOT_A_VIDEO,
                av.EOFError: NOT_A_VIDEO,
                av.ExitError: "it does not answer",
            }
            cause = known.get(type(error), str(error.strerror))
        # Raised out here, so that it has no link to FFmpeg's error, which quotes the whole address.
        if self._address.isdecimal():
            cause = f"there is no file, folder or working camera of that name ({cause})"
        raise UnreadableError(self.name, self._hint(cause[0].lower() + cause[1:]))

    def _hint(self, cause: str) -> str:
        is_piped = self._address == STANDARD_INPUT
        return f"{cause}; most MP4 files cannot be piped, but MPEG-TS and Matroska can" if is_piped else cause


def _camera(number: str) -> dict[str, Any]:
    """How FFmpeg opens a camera on this system."""
    if sys.platform == "darwin":
        return {"file": f"{number}:none", "format": "avfoundation", "options": {"framerate": "30"}}
    if sys.platform == "win32":
        return {"file": number, "format": "vfwcap"}
    return {"file": f"/dev/video{number}", "format": "v4l2"}
