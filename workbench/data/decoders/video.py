"""Video, through PyAV. Frame N is the Nth picture that decoding from the start gives.

To reach a far frame, decoding starts at a key packet. The first picture after it that is sure to be whole
is called its anchor, and frames are counted on from there. In most files each packet gives one picture, so
an anchor's frame follows from the number of packets before it. Any other file is decoded once from end to
end, to see where its anchors fall.
"""

import threading
import weakref
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.data.decoders.common import Header, check_frame, file_version, import_extra
from workbench.data.decoders.packets import Stream

SHORT_VIDEO_PIXELS = 20_000_000  # a video with no more is decoded whole, in about a tenth of a second
_TRIAL_PICTURES = 12  # decoded on opening, to see whether each packet gives one
# The last few frames are kept, up to these limits, because threads ask for them slightly out of order and
# people step back. With fewer, each such request costs a seek.
_RECENT_PIXELS = 32_000_000
_MOST_RECENT_FRAMES = 32
_INTRA = 1  # FFmpeg's type for a picture that depends on no other


class Video:
    """Frames as 8-bit RGB, turned as a player would show them."""

    def count(self, path: Path) -> int:
        """How many frames the file holds."""
        return _index(*file_version(path)).count

    def header(self, path: Path) -> Header:
        """The size of the first frame as it is shown, and the aspect of its pixels."""
        return _index(*file_version(path)).header

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """One frame, which is the same whatever was read before it."""
        return getattr(_this_thread, "player", _player)(*file_version(path)).read(frame), 1

    def times(self, path: Path) -> np.ndarray | None:
        """When each frame is shown. Where the timestamps are unusable, the frames follow the stated rate."""
        return _index(*file_version(path)).times


def close_videos() -> None:
    """Close the videos that are kept open for their next frame, so that one can be replaced on Windows."""
    _player.cache_clear()


@contextmanager
def reading_alone() -> Iterator[None]:
    """A block in which this thread keeps its own place in a video, so that others may read far from it."""
    _this_thread.player = lru_cache(maxsize=1)(_Player)
    try:
        yield
    finally:
        del _this_thread.player


def frame_rate(path: Path) -> Fraction | None:
    """The frames a second that a video states, if it does. Where the rate varies, this is the usual one."""
    return _index(*file_version(path)).rate


class _Anchor(NamedTuple):
    packet: int
    frame: int


class _VideoIndex:
    """A video's length, timing and header, its key packets, and the anchors found so far."""

    def __init__(self, path: Path, *_version: int) -> None:
        with closing(Stream(path)) as stream:
            self._read_packets(stream)
            first = next(filter(None, stream.pictures(stream.packets())))
            self.display = _display_matrix(first)
            if self.display[0, 0]:
                self.header = Header(first.height, first.width, aspect=stream.aspect)
            else:  # it is shown on its side
                self.header = Header(first.width, first.height, aspect=1 / stream.aspect)

    def _read_packets(self, stream: Stream) -> None:
        self.keys, stamps, has_gaps = stream.scan()
        self._anchors: dict[int, _Anchor | None] = {}  # by place among the key packets
        self._lost: int | None = None  # packets at the start that give no picture, if all others give one
        if not has_gaps and len(stamps) * stream.frame_pixels > SHORT_VIDEO_PIXELS:
            self._lost = _lost_at_start(stream)
        if self._lost is None:
            shown = np.sort(np.append(stamps, np.nan)[self._survey(stream)])
        else:
            shown = np.sort(stamps)[self._lost :]
        self.count = len(shown)
        self._surveyed = [(place, anchor) for place, anchor in self._anchors.items() if anchor]
        if not self.count:
            raise ValueError("none of its frames can be decoded")
        self.rate = stream.rate
        self.times = _frame_times(shown, stream)

    def _survey(self, stream: Stream) -> list[int]:
        """Decode everything, noting the anchors. Returns the packet of each frame, or -1 if that is not known."""
        packets: list[int] = []
        for picture in stream.pictures(stream.packets()):
            if _is_keyframe(picture) and picture.pts is not None:
                place = bisect_left(self.keys.numbers, picture.pts)
                if picture.pts in self.keys.numbers[place : place + 1]:
                    self._anchors.setdefault(place, _Anchor(picture.pts, len(packets)))
            packets.append(-1 if picture is None or picture.pts is None else picture.pts)
        return packets

    def key_before(self, frame: int) -> int:
        """The place of the last key packet from which `frame` may be reached; -1 for the start."""
        if self._lost is not None:
            return bisect_right(self.keys.numbers, frame + self._lost) - 1
        found = bisect_right(self._surveyed, frame, key=lambda entry: entry[1].frame)
        return self._surveyed[found - 1][0] if found else -1

    def anchor(self, place: int, stream: Stream) -> _Anchor | None:
        """The anchor that follows a key packet, if it has one. Finding it moves `stream`."""
        if self._lost is not None and place not in self._anchors:
            self._anchors[place] = self._find_anchor(place, stream, self._lost)
        return self._anchors.get(place)

    def _find_anchor(self, place: int, stream: Stream, lost: int) -> _Anchor | None:
        # H.264 can do without keyframes, by refreshing the picture a strip at a time between key packets.
        following = self.keys.numbers[place + 2 : place + 3] if stream.codec == "h264" else ()
        whole: list[int] = []
        feed = _Feed(stream.packets_from(self.keys, place), until=lambda: bool(whole))
        for picture in stream.pictures(feed):
            refreshed = picture is not None and any(picture.pts >= number for number in following)
            if whole or refreshed or _is_keyframe(picture):
                whole.append(picture.pts if picture else -1)
        # The decoder has been emptied, so these pictures are the last of all that the packets fed give.
        return _Anchor(whole[0], feed.count - lost - len(whole)) if whole else None


class _Feed:
    """Packets until a condition holds. `count` is how many the file has up to the last one given."""

    def __init__(self, packets: Iterator[Any], until: Callable[[], bool]) -> None:
        self._packets = packets
        self._until = until
        self.count = 0

    def __iter__(self) -> Iterator[Any]:
        for packet in self._packets:
            if self._until():
                return
            self.count = max(self.count, packet.pts + 1)
            yield packet


def _frame_times(stamps: np.ndarray, stream: Stream) -> np.ndarray | None:
    """Seconds (frames,) from the first frame, given the frames' timestamps in order."""
    times = stamps - stamps[0]
    is_sound = bool(np.isfinite(times).all() and (np.diff(times) > 0).all())
    if stream.rate:
        steady = np.arange(len(times)) / float(stream.rate)
        # Matroska rounds to milliseconds, which would make a steady speed waver by 3%.
        rounding = min(stream.tick, 0.25 / float(stream.rate))
        if not is_sound or np.abs(times - steady).max() <= rounding:
            times = steady
    elif not is_sound:
        return None
    times.flags.writeable = False  # it is cached
    return times


def _is_keyframe(picture: Any) -> bool:
    return picture is not None and picture.key_frame and picture.pict_type == _INTRA


def _lost_at_start(stream: Stream) -> int | None:
    """How many opening packets give no picture, as in a cut file; None unless the rest give one each."""
    numbers: list[int] = []
    feed = _Feed(stream.packets(), until=lambda: len(numbers) >= _TRIAL_PICTURES)
    for picture in stream.pictures(feed):
        # Interlaced H.264 may put a frame in one packet or in two, and change as it goes.
        if picture is None or picture.pts is None or (picture.interlaced_frame and stream.codec == "h264"):
            return None
        numbers.append(picture.pts)
    # The first keyframe may be followed by packets that needed what was cut.
    later = sorted(numbers)[1:]
    return feed.count - len(numbers) if later == list(range(feed.count - len(later), feed.count)) else None


def _display_matrix(picture: Any) -> np.ndarray:
    """The 2×2 matrix of 0, 1 and -1 that turns or mirrors a stored (x, y), as a row, into the one shown."""
    stated = picture.side_data.get("DISPLAYMATRIX")
    if stated is None:
        return np.eye(2, dtype=int)
    matrix = np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2].astype(float)
    nearest = np.eye(2, dtype=int) if abs(matrix[0, 0]) >= abs(matrix[0, 1]) else 1 - np.eye(2, dtype=int)
    return np.where(matrix < 0, -nearest, nearest)


class _Player:
    """An open video that keeps its place, so that the next frame costs one decode."""

    def __init__(self, path: Path, *version: int) -> None:
        self._index = _index(path, *version)
        self._stream = Stream(path)
        self._pictures: Iterator[Any] | None = None
        self._next = 0  # the frame that `_pictures` yields next
        room = _RECENT_PIXELS // max(self._stream.frame_pixels, 1)
        self._recent: deque[Any] = deque(maxlen=min(max(room, 1), _MOST_RECENT_FRAMES))  # those before it
        self._converter = import_extra("av.video.reformatter", "video").VideoReformatter()  # slow to set up
        self._lock = threading.Lock()
        weakref.finalize(self, self._stream.close).atexit = False

    def read(self, frame: int) -> np.ndarray:
        """One frame, as (rows, columns, 3)."""
        check_frame(frame, self._index.count)
        with self._lock:
            try:
                picture = self._picture(frame)
            except BaseException:
                self._pictures = None  # its place is no longer known
                raise
            if picture is None:
                raise ValueError(f"frame {frame} is damaged")
            pixels = self._converter.reformat(picture, format="rgb24").to_ndarray()
            across, down = self._index.display.sum(axis=0)  # -1 where an axis of the screen runs backwards
            return (pixels if self._index.display[0, 0] else pixels.swapaxes(0, 1))[::down, ::across]

    def _picture(self, frame: int) -> Any:
        if self._pictures is None or frame < self._next - len(self._recent) or self._is_far_ahead(frame):
            self._pictures = self._jump(frame)
        while self._next <= frame:
            self._recent.append(next(self._pictures, None))
            self._next += 1
        return self._recent[frame - self._next]

    def _is_far_ahead(self, frame: int) -> bool:
        near = frame <= self._next + _TRIAL_PICTURES  # a seek costs about as much as decoding these
        return not near and self._index.key_before(frame) > self._index.key_before(self._next)

    def _jump(self, frame: int) -> Iterator[Any]:
        """The pictures from an anchor at or before `frame`, or else from the start."""
        self._recent.clear()
        place = self._index.key_before(frame)
        step = 1
        while place > 0:
            anchor = self._index.anchor(place, self._stream)
            if anchor and anchor.frame <= frame:
                self._next = anchor.frame
                return self._pictures_from(place, anchor)
            place -= step
            step *= 2  # some files call every packet a key
        self._next = 0
        return self._stream.pictures(self._stream.packets())

    def _pictures_from(self, place: int, anchor: _Anchor) -> Iterator[Any]:
        pictures = self._stream.pictures(self._stream.packets_from(self._index.keys, place))
        return dropwhile(lambda picture: picture is None or picture.pts != anchor.packet, pictures)


_index = lru_cache(maxsize=64)(_VideoIndex)
_player = lru_cache(maxsize=4)(_Player)
_this_thread = threading.local()
