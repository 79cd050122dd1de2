"""A video's packets, numbered in the order of the file, and the pictures that they decode to.

Timestamps are wrong or absent in many files, so they never decide which frame a picture is. Each packet is
given its number in their place, and the decoder hands that on to the picture.
"""

import math
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from workbench.data.decoders.common import check_size, import_extra

# Only true containers: a playlist under a video's name would open other files or addresses.
_CONTAINERS = "mov,avi,matroska,asf,mpegts,mpeg,mpegvideo,h264"
_SEEK_BY_BYTE = ("mpegts", "mpeg", "mpegvideo", "h264")  # these have no index, and their clocks may jump
_HIDDEN = -1  # the number of a packet that an edit list cuts: it is decoded, and never shown
# These codecs can say "no change" in a packet this small, for which the decoder gives no picture.
_SKIPPING_CODECS = ("mpeg4", "wmv2", "wmv3", "vc1")
_SKIP_BYTES = 16
_VP8_SHOWN = 0x10  # a bit of a packet's first byte


class KeyPackets:
    """The packets at which a file says that decoding can start. Arrays keep a long video's small."""

    def __init__(self) -> None:
        self.numbers = array("q")
        self.positions = array("q")  # in bytes
        self.sizes = array("q")
        self.times = array("q")

    def add(self, number: int, packet: Any) -> None:
        """Note a packet, unless it could not be recognised again after a seek."""
        if packet.pos is None or (self.positions and packet.pos <= self.positions[-1]):
            return
        self.numbers.append(number)
        self.positions.append(packet.pos)
        self.sizes.append(packet.size)
        self.times.append((packet.dts if packet.pts is None else packet.pts) or 0)


class PacketScan(NamedTuple):
    """What a video's packets tell without being decoded."""

    keys: KeyPackets
    seconds: np.ndarray  # (packets,) when each is shown, on the file's own clock; NaN where that is not known
    has_gaps: bool  # some packet may give no picture


class Stream:
    """The first video stream of an open file."""

    def __init__(self, path: Path) -> None:
        self._av = import_extra("av", "video")
        self._path = path
        self._open()

    def close(self) -> None:
        """Let go of the file, which Windows can neither replace nor delete while it is open."""
        self._container.close()

    def _open(self) -> None:
        options = {"format_whitelist": _CONTAINERS}
        self._container = self._av.open(str(self._path), container_options=options, metadata_errors="replace")
        if not self._container.streams.video:
            raise ValueError("it holds no video")
        self._stream = self._container.streams.video[0]
        self._decoder = self._stream.codec_context
        if self._decoder is None:
            raise ValueError("its codec is not known")
        check_size(self._decoder.height, self._decoder.width)
        self.codec: str = self._decoder.name
        self.frame_pixels: int = self._decoder.height * self._decoder.width
        self._unread = True

    def scan(self) -> PacketScan:
        """Go through the packets without decoding them."""
        keys = KeyPackets()
        stamps = array("d")
        has_gaps = False
        clock = -math.inf
        clock_jumps = False
        for packet in self._from_start():
            if packet.is_discard:
                continue
            if packet.is_keyframe:
                keys.add(len(stamps), packet)
            has_gaps = has_gaps or self._may_give_no_picture(packet)
            if packet.dts is not None:
                clock_jumps = clock_jumps or packet.dts < clock  # as where two recordings were joined
                clock = packet.dts
            stamp = packet.dts if packet.pts is None or self._container.format.name == "avi" else packet.pts
            stamps.append(math.nan if stamp is None else stamp)
        return PacketScan(keys, np.array(stamps) * (math.nan if clock_jumps else self.tick), has_gaps)

    def _may_give_no_picture(self, packet: Any) -> bool:
        if self.codec in ("vp8", "libvpx"):
            return not memoryview(packet)[0] & _VP8_SHOWN
        return packet.is_corrupt or (self.codec in _SKIPPING_CODECS and packet.size <= _SKIP_BYTES)

    def packets(self) -> Iterator[Any]:
        """The numbered packets from the start, for a new decoder."""
        return _numbered(self._from_start(), 0)

    def packets_from(self, keys: KeyPackets, place: int) -> Iterator[Any]:
        """The numbered packets from the key packet at `place` in `keys`."""
        if self._unread:
            self._prime()
        # A seek may land late, or inside a packet; the next try is from the key packet before.
        for earlier in range(place, max(place - 3, -1), -1):
            if self._seek(keys, earlier) and (packets := _skip_to(self._demux(), keys, place)):
                return _numbered(packets, keys.numbers[place])
        self._prime()
        if packets := _skip_to(self._demux(), keys, place):
            return _numbered(packets, keys.numbers[place])
        raise ValueError("it has changed while being read")

    def _prime(self) -> None:
        """Show the decoder the first packet, which names the encoder whose quirks it must allow for."""
        first = next(self._from_start())
        deque(self.pictures([first]), maxlen=0)
        self._decoder.flush_buffers()

    @property
    def rate(self) -> Fraction | None:
        """Frames a second, if the file tells. Where the rate varies, this is the usual one."""
        return self._stream.guessed_rate

    @property
    def tick(self) -> float:
        """The seconds to which the file's timestamps are rounded."""
        return float(self._stream.time_base or 0)

    @property
    def aspect(self) -> float:
        """A stored pixel's height over its width."""
        return float(1 / (self._stream.sample_aspect_ratio or Fraction(1)))

    def _seek(self, keys: KeyPackets, place: int) -> bool:
        try:
            if self._container.format.name in _SEEK_BY_BYTE:
                self._container.seek(keys.positions[place], unsupported_byte_offset=True)
            else:
                self._container.seek(keys.times[place], stream=self._stream)
        except self._av.FFmpegError:
            return False
        return True

    def _from_start(self) -> Iterator[Any]:
        if not self._unread:
            self.close()
            self._open()
        self._unread = False
        return self._demux()

    def _demux(self) -> Iterator[Any]:
        return (packet for packet in self._container.demux(self._stream) if packet.size)

    def pictures(self, packets: Iterable[Any]) -> Iterator[Any]:
        """Decode packets, and then empty the decoder. None keeps the place of a damaged picture."""
        damaged: deque[int] = deque()
        started = False
        for packet in chain(packets, [None]):
            try:
                decoded = self._decoder.decode(packet)
            except self._av.FFmpegError:
                # Before the first picture, a packet may merely lack the ones that it depends on.
                if started and packet is not None and not packet.is_discard:
                    damaged.append(packet.pts)
                continue
            for picture in decoded:
                started = True
                while damaged and damaged[0] < (picture.pts or 0):
                    damaged.popleft()
                    yield None
                yield picture
        yield from (None for _ in damaged)


def _numbered(packets: Iterable[Any], number: int) -> Iterator[Any]:
    for packet in packets:
        packet.dts = None
        if packet.is_discard:
            packet.pts = _HIDDEN
        else:
            packet.pts = number
            number += 1
        yield packet


def _skip_to(packets: Iterator[Any], keys: KeyPackets, place: int) -> Iterator[Any] | None:
    """The packets from a key packet on, or None if they start after it."""
    for packet in packets:
        if packet.pos == keys.positions[place] and packet.size == keys.sizes[place] and packet.is_keyframe:
            return chain([packet], packets)
        if packet.pos is not None and packet.pos > keys.positions[place]:
            break
    return None
