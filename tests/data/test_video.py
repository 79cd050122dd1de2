import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import psutil
import pytest

from tests.files import numbered_film, table, write
from workbench import WorkbenchError, open_set
from workbench.data.decoders import packets, video
from workbench.data.images import frame_count, frame_times, load_image, read_header
from workbench.io.write.movie import write_movie

av = pytest.importorskip("av")

FRAMES = 50
SCENE = np.random.default_rng(0).integers(0, 255, (6, 20, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
OPEN_GOP = {"x264-params": "open-gop=1:bframes=3:b-adapt=0:keyint=10:scenecut=0"}
REFRESH = {"x264-params": "intra-refresh=1:keyint=8"}


def film(path, codec, options, first=0):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate=25, width=64, height=48, options={"g": "10", **options})
        for number in range(FRAMES):
            picture = av.VideoFrame.from_ndarray(SCENE[:, number : number + 64].copy())
            picture.pts = first + number
            file.mux(stream.encode(picture))
        file.mux(stream.encode())
    return path


def from_the_start(path):
    with av.open(path) as file:
        return [picture.to_ndarray(format="rgb24") for picture in file.decode(video=0)]


def forget():
    video._index.cache_clear()
    video._player.cache_clear()


@pytest.fixture(params=["counted from packets", "decoded whole"])
def either_way(request, monkeypatch):
    """These videos are so small that they would all be decoded whole, and then mostly be remembered."""
    if request.param == "counted from packets":
        monkeypatch.setattr(video, "SHORT_VIDEO_PIXELS", 0)
    monkeypatch.setattr(video, "_MOST_RECENT_FRAMES", 2)
    forget()
    yield
    forget()


def check(path):
    truth = from_the_start(path)
    assert frame_count(path) == len(truth)
    order = np.random.default_rng(0).permutation(len(truth))[:30].tolist()
    for frame in order[:3]:
        forget()
        np.testing.assert_array_equal(load_image(path, frame), truth[frame])
    with ThreadPoolExecutor(2) as pool:
        for frame, pixels in zip(order, pool.map(lambda frame: load_image(path, frame), order), strict=True):
            np.testing.assert_array_equal(pixels, truth[frame])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "libx264", {"bf": "2"}),
        ("a.avi", "libx264", OPEN_GOP),
        ("a.h264", "libx264", OPEN_GOP),
        ("a.mts", "libx264", OPEN_GOP),
        ("a.mp4", "libx264", REFRESH),
        ("a.avi", "mpeg4", {"bf": "2"}),
        ("a.mpg", "mpeg2video", {"bf": "2"}),
        ("a.wmv", "wmv2", {}),
        ("a.webm", "libvpx", {}),
    ],
)
def test_a_frame_is_what_decoding_from_the_start_gives(tmp_path, either_way, name, codec, options):
    check(path := film(tmp_path / name, codec, options))
    np.testing.assert_allclose(frame_times(path), np.arange(FRAMES) / 25)


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path, either_way):
    check(path := film(tmp_path / "a.mp4", "libx264", {}, first=-7))
    assert frame_count(path) == FRAMES - 7


def test_a_recording_that_starts_between_keyframes(tmp_path, either_way):
    path = film(tmp_path / "a.ts", "mpeg2video", {"bf": "2"})
    data = path.read_bytes()
    (tmp_path / "a.mts").write_bytes(data[len(data) // 188 // 4 * 188 :])
    check(tmp_path / "a.mts")
    assert frame_count(tmp_path / "a.mts") < FRAMES


def test_a_jump_decodes_only_from_a_nearby_keyframe(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "SHORT_VIDEO_PIXELS", 0)
    path = film(tmp_path / "a.avi", "libx264", OPEN_GOP)
    frame_count(path)
    fed = []
    numbered = packets._numbered
    monkeypatch.setattr(
        packets, "_numbered", lambda *given: (fed.append(each.pts) or each for each in numbered(*given))
    )
    load_image(path, 45)
    assert min(fed) > 30
    fed.clear()
    load_image(path, 43)  # a step back is remembered
    assert not fed


def test_a_damaged_frame_keeps_its_place(tmp_path, either_way):
    path = film(tmp_path / "a.avi", "mpeg4", {"g": "1"})
    truth = from_the_start(path)
    with av.open(path) as file:
        spoilt = bytes(list(file.demux(video=0))[30])
    path.write_bytes(path.read_bytes().replace(spoilt, b"\xff" * len(spoilt)))
    with pytest.raises(WorkbenchError, match="frame 30 is damaged"):
        load_image(path, 30)
    for frame in (31, 29, 49):
        np.testing.assert_array_equal(load_image(path, frame), truth[frame])


def test_real_videos_that_seek_badly(shared, either_way):
    for name in ("opengop.avi", "refresh.mp4", "remux_mpeg4b.mp4", "xvid.avi"):
        check(shared / "cases/video-seek" / name)


UNEVEN = np.cumsum([0, *[1] * 10, 9, *[1] * 5, *[3] * 8])  # in thirtieths of a second


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_frame_times_follow_a_varying_rate(tmp_path, either_way, name):
    path = numbered_film(tmp_path / name, UNEVEN, options={"bf": "0" if name == "a.avi" else "2"})
    np.testing.assert_allclose(frame_times(path), UNEVEN / 30, atol=1e-3)


def test_rounded_timestamps_do_not_make_a_steady_rate_waver(tmp_path):
    np.testing.assert_allclose(frame_times(numbered_film(tmp_path / "a.mkv", range(9))), np.arange(9) / 30)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
    ],
)
def test_the_display_matrix_turns_and_mirrors(tmp_path, matrix, shown):
    plain = numbered_film(tmp_path / "a.mp4", range(4), aspect=Fraction(4, 3))

    def packed(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    # The last matrix is the track's; the first is the movie's.
    before, _, after = plain.read_bytes().rpartition(packed(1, 0, 0, 1))
    turned = write(tmp_path / "b.mp4", before + packed(*matrix) + after)
    np.testing.assert_array_equal(load_image(turned, 3), shown(load_image(plain, 3)))
    assert read_header(turned).aspect == pytest.approx(3 / 4 if matrix[0] else 4 / 3)


def test_a_drawn_copy_keeps_the_timing_and_the_aspect(tmp_path):
    numbered_film(tmp_path / "a.mp4", UNEVEN, aspect=Fraction(4, 3))
    images = open_set(write(tmp_path / "t.csv", table("a.mp4")))
    assert images[0].aspect == 0.75
    write_movie(images, copy := tmp_path / "b.mp4")
    np.testing.assert_allclose(frame_times(copy), UNEVEN / 30)
    assert read_header(copy).aspect == 0.75
    with av.open(copy) as file:
        assert file.duration / av.time_base == pytest.approx(UNEVEN[-1] / 30, abs=0.11)


def test_no_video_stays_open_when_an_earlier_output_is_replaced(tmp_path, monkeypatch):
    """Windows cannot replace a file that is open."""
    numbered_film(tmp_path / "a.mp4", range(3))
    write(tmp_path / "t.csv", table("a.mp4"))
    write_movie(open_set(tmp_path), copy := tmp_path / "b.mp4")
    load_image(copy, 1)
    still_open = []
    replace = type(copy).replace

    def watched(draft, target):
        still_open.extend(each.path for each in psutil.Process().open_files() if each.path == str(copy))
        return replace(draft, target)

    monkeypatch.setattr(type(copy), "replace", watched)
    write_movie(open_set(tmp_path), copy)
    assert not still_open
