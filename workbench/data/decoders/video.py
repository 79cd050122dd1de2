"""Video, through PyAV."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np

from workbench.data.decoders.common import Header, check_frame, check_size, import_extra


class Video:
    def count(self, path: Path) -> int:
        return len(_player(path, path.stat().st_mtime_ns).times)

    def header(self, path: Path) -> Header:
        return Header(*self.read(path, 0)[0].shape[:2])

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        return _player(path, path.stat().st_mtime_ns).read(frame), 1


class _Player:
    """An open video that keeps its place, so that the next frame costs one decode."""

    def __init__(self, path: Path, _modified: int) -> None:
        # Only true containers: a playlist under a video's name would open other files or addresses.
        options = {"format_whitelist": "mov,avi,matroska"}
        self._container = import_extra("av", "video").open(str(path.absolute()), container_options=options)
        if not self._container.streams.video:
            raise ValueError("it holds no video")
        self._stream = self._container.streams.video[0]
        packets = [
            (packet.pts, packet.is_keyframe)
            for packet in self._container.demux(self._stream)
            if packet.pts is not None and not packet.is_discard
        ]
        self.times = sorted(time for time, _ in packets)
        self._keyframes = sorted({0, *(bisect_left(self.times, time) for time, key in packets if key)})
        self._frames: Iterator[Any] = iter(())
        self._next = -1  # the frame that `_frames` yields next, if known
        self._lock = threading.Lock()

    def read(self, frame: int) -> np.ndarray:
        check_size(self._stream.height, self._stream.width)
        check_frame(frame, len(self.times))
        with self._lock:
            place = bisect_right(self._keyframes, frame) - 1
            position, self._next = self._next, -1
            if not self._keyframes[place] <= position <= frame:
                position = self._seek(place)
            # Frames are counted from a keyframe, since the times of the others are wrong in some files.
            picture = next(islice(self._frames, frame - position, None), None)
            if picture is None:
                raise ValueError(f"frame {frame} is damaged")
            self._next = frame + 1
            return np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))

    def _seek(self, place: int) -> int:
        keyframe = self._keyframes[place]
        self._container.seek(self.times[keyframe], stream=self._stream)
        frames = self._container.decode(self._stream)
        self._frames = dropwhile(lambda each: keyframe > 0 and each.pts < self.times[keyframe], frames)
        return keyframe


_player = lru_cache(maxsize=4)(_Player)
