import io
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.files import draw, write
from workbench import WorkbenchError
from workbench.data.images import find_images, frame_count, load_image, read_header, upright_points

RAMP = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
COLOUR = np.dstack([RAMP, 255 - RAMP, RAMP // 2])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})]
)
def test_exif_orientation_turns_pixels_and_points_alike(tmp_path, orientation, name, options):
    image = Image.fromarray(RAMP)
    image.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image))
    image.save(tmp_path / name, exif=image.getexif(), **options)
    pixels = load_image(tmp_path / name)
    np.testing.assert_array_equal(pixels, expected)
    [[row, column]] = upright_points(np.array([[1, 4]]), read_header(tmp_path / name))
    assert pixels[row, column] == RAMP[1, 4]


def test_a_portrait_photograph_stands_upright(tmp_path):
    draw(tmp_path, "a.JPG", orientation=6)
    assert load_image(tmp_path / "a.JPG").shape == (200, 100)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.fromarray(RAMP).convert("LA"), RAMP),
        (Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
        (Image.fromarray(COLOUR).quantize(), COLOUR),
        (Image.fromarray(RAMP > 100), np.uint8(255) * (RAMP > 100)),
        (Image.fromarray(RAMP * np.uint16(16)), RAMP * np.uint16(16)),
    ],
)
def test_alpha_palette_bits_and_sixteen_bits(tmp_path, suffix, image, expected):
    image.save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(load_image(tmp_path / f"a{suffix}"), expected, strict=True)


def test_planar_big_endian_colour_keeps_its_depth(tmp_path):
    deep = COLOUR * np.uint16(16)
    tifffile.imwrite(
        tmp_path / "a.tif", np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig=2, byteorder=">"
    )
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), deep, strict=True)


@pytest.mark.parametrize(
    ("codec", "layout", "options"), [("png", "rgb48be", {}), ("tiff", "rgb48le", {"compression_algo": "lzw"})]
)
def test_compressed_colour_keeps_its_depth(tmp_path, codec, layout, options):
    av = pytest.importorskip("av")  # Pillow cannot write these
    deep = COLOUR * np.uint16(15)
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 6, 4, layout, options
    packets = encoder.encode(av.VideoFrame.from_ndarray(deep, layout)) + encoder.encode()
    path = write(tmp_path / f"a.{codec}", bytes(packets[0]))
    np.testing.assert_array_equal(load_image(path), deep, strict=True)


@pytest.mark.parametrize("suffix", [".bmp", ".ppm", ".webp"])
def test_other_pictures(tmp_path, suffix):
    Image.fromarray(COLOUR).save(tmp_path / f"a{suffix}", lossless=True)
    np.testing.assert_array_equal(load_image(tmp_path / f"a{suffix}"), COLOUR, strict=True)


def test_floats_come_finite(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[np.nan, -2.5], [np.inf, 7]]))
    expected = np.float32([[-2.5, -2.5], [7, 7]])
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), expected, strict=True)


def test_a_stack_is_a_sequence(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([RAMP + n for n in range(5)]), imagej=True)
    assert frame_count(path) == 5
    np.testing.assert_array_equal(load_image(path, 3), RAMP + 3)
    with pytest.raises(WorkbenchError, match=r"a\.tif.*no frame 5"):
        load_image(path, 5)


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "libx264"), (".mkv", "libx264"), (".avi", "mpeg4"), (".avi", "libx264")]
)
def test_video_frames_come_in_any_order_and_from_any_thread(tmp_path, suffix, codec):
    av = pytest.importorskip("av")
    with av.open(path := tmp_path / f"a{suffix}", "w") as video:
        stream = video.add_stream(codec, rate=25, width=64, height=48, options={"g": "10", "bf": "2"})
        for number in range(60):
            pixels = np.zeros((48, 64, 3), np.uint8)
            pixels[:, : number + 1] = 255
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
    order = [*range(60), *np.random.default_rng(0).permutation(60).tolist()]
    with ThreadPoolExecutor(2) as pool:
        widths = list(pool.map(lambda frame: (load_image(path, frame)[24, :, 1] > 128).sum(), order))
    assert frame_count(path) == 60
    assert widths == [frame + 1 for frame in order]


def test_dicom_frames_are_rescaled(tmp_path):
    pydicom = pytest.importorskip("pydicom")
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.CTImageStorage
    data.set_pixel_data(np.stack([RAMP, RAMP + 1]).astype(np.uint16), "MONOCHROME2", 12)
    data.RescaleSlope, data.RescaleIntercept = 1, -1000
    data.save_as(path := tmp_path / "a.dcm", enforce_file_format=True)
    assert frame_count(path) == 2
    np.testing.assert_array_equal(load_image(path, 1), RAMP - np.float32(999), strict=True)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.mp4", "av", "video"), ("a.dcm", "pydicom", "dicom")]
)
def test_an_absent_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(WorkbenchError, match=rf"{name}.*aam-workbench\[{extra}\]"):
        load_image(write(tmp_path / name, "x"))


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.mp4", "a.dcm"])
def test_a_damaged_image_is_named(tmp_path, name):
    with pytest.raises(WorkbenchError, match=name):
        load_image(write(tmp_path / name, "not an image"))


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.new("L", (1, 1)).save(png := io.BytesIO(), "png")
    data = png.getvalue()
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + data[24:29]
    path = write(tmp_path / "a.png", data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(WorkbenchError, match="limit of 250 megapixels"):
        load_image(path)


def test_finding_images(tmp_path):
    draw(tmp_path, "10.png", "2.PNG", "b/2.png", "._2.png", ".cache/1.png", "__MACOSX/1.png")
    write(tmp_path / "Thumbs.db", "")
    (tmp_path / "link.png").symlink_to(tmp_path / "10.png")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == ["2.PNG", "10.png", "b/2.png", "link.png"]
    assert frame_count(tmp_path / "never opened.jpg") == 1
