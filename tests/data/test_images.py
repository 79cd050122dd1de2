import io
import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.files import draw, write
from tests.systems import needs_links
from workbench import WorkbenchError
from workbench.api import Example, Key
from workbench.data.decoders import Spacing
from workbench.data.images import (
    find_images,
    frame_count,
    frame_times,
    load_image,
    read_header,
    upright_points,
)
from workbench.io.read.reading import with_spacing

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


def with_palette(colours):
    """An image with a palette entry for each pixel. Pillow's own `quantize` may merge colours."""
    rows, columns, _ = colours.shape
    image = Image.frombytes("P", (columns, rows), bytes(range(rows * columns)))
    image.putpalette(colours.tobytes())
    return image


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.fromarray(RAMP).convert("LA"), RAMP),
        (Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
        (with_palette(COLOUR), COLOUR),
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


@pytest.mark.parametrize("dtype", ["u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd"])
def test_compressed_big_endian_tiffs_keep_their_values(tmp_path, dtype, compression):
    values = (RAMP * 7.5 - (0 if dtype == "u2" else 1000)).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, compression=compression, predictor=True, byteorder=">")
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), values)


@pytest.mark.parametrize(
    ("values", "white"), [(RAMP, 255), (RAMP * np.uint16(16), 65535), (RAMP * np.float32(1), 1)]
)
def test_zero_is_white_at_every_depth(tmp_path, values, white):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="miniswhite")
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), white - values, strict=True)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_other_colour_spaces_come_as_rgb(tmp_path, mode):
    Image.fromarray(COLOUR).convert(mode).save(tmp_path / "a.tif", compression="tiff_lzw")
    np.testing.assert_allclose(load_image(tmp_path / "a.tif"), COLOUR.astype(int), atol=3)


def test_a_deep_ppm_loses_no_bits(tmp_path):
    deep = COLOUR * np.uint16(15)
    binary = write(tmp_path / "a.ppm", b"P6 6 4 65535\n" + deep.astype(">u2").tobytes())
    text = write(tmp_path / "b.ppm", "P3 6 4 65535\n" + " ".join(map(str, deep.ravel())))
    for path in (binary, text):
        np.testing.assert_array_equal(load_image(path), deep, strict=True)


def test_an_imagej_stack_with_one_directory_has_all_its_frames(tmp_path):
    stack = np.stack([RAMP * np.uint16(n) for n in range(6)])
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, truncate=True, byteorder=">")
    np.testing.assert_array_equal([load_image(path, n) for n in range(frame_count(path))], stack, strict=True)


@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_late_page_is_read_without_visiting_the_others(tmp_path, monkeypatch, bigtiff):
    stack = np.stack([RAMP + np.uint16(n) for n in range(300)])
    tifffile.imwrite(path := tmp_path / "a.tif", stack, photometric="minisblack", bigtiff=bigtiff)
    assert frame_count(path) == 300
    seeks = []
    seek = tifffile.FileHandle.seek
    monkeypatch.setattr(tifffile.FileHandle, "seek", lambda *given: seeks.append(given) or seek(*given))
    np.testing.assert_array_equal(load_image(path, 299), stack[299])
    assert 0 < len(seeks) < 50


def test_imagej_calibration_and_layout(tmp_path):
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "xorigin": 2}
    stack = np.arange(24, dtype=np.uint8).reshape(4, 3, 2, 1, 1) + np.zeros_like(RAMP)
    tifffile.imwrite(path := tmp_path / "a.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata)
    header = read_header(path)
    assert header.spacing == Spacing(height=0.5, width=0.25, unit="µm", origin=(0, 2))
    assert header.hyperstack == (2, 3, 4, "CZT")
    assert load_image(path, header.hyperstack.frame(channel=1, slice=0, time=2))[0, 0] == stack[2, 0, 1, 0, 0]


@pytest.mark.parametrize(("dpi", "spacing"), [(72, None), (200, Spacing(0.005, 0.005, "inch", nominal=True))])
def test_dots_per_inch_are_only_nominal(tmp_path, dpi, spacing):
    Image.fromarray(RAMP).save(tmp_path / "a.tif", dpi=(dpi, dpi))
    assert read_header(tmp_path / "a.tif").spacing == spacing


def save_dicom(path, syntax=None, pixels=RAMP, **tags):
    pydicom = pytest.importorskip("pydicom")
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.CTImageStorage
    data.set_pixel_data(pixels, "MONOCHROME2", 8)
    data.update(tags)
    if syntax:
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    """A DICOM sequence of one item."""
    data = pytest.importorskip("pydicom").Dataset()
    data.update(tags)
    return [data]


def test_dicom_spacing_is_the_best_that_is_stated(tmp_path):
    region = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
    for number, tags in enumerate(
        [
            {"PixelSpacing": [0.5, 0.25], "ImagerPixelSpacing": [1, 1]},
            {"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.5, 0.25]},
            {"SharedFunctionalGroupsSequence": item(PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.25]))},
            {"SequenceOfUltrasoundRegions": item(**region, PhysicalDeltaY=0.05, PhysicalDeltaX=0.025)},
        ]
    ):
        spacing = read_header(save_dicom(tmp_path / f"{number}.dcm", **tags)).spacing
        assert (spacing.width, spacing.aspect, spacing.unit) == (0.25, 2, "mm")
    assert read_header(save_dicom(tmp_path / "none.dcm")).spacing is None


def test_dicom_opens_deflated_and_without_a_suffix(tmp_path):
    save_dicom(tmp_path / "IM0001", syntax="1.2.840.10008.1.2.1.99")
    save_dicom(tmp_path / "1.2.840.17")
    save_dicom(tmp_path / "DICOMDIR")
    write(tmp_path / "README", "not an image" * 20)
    assert find_images(tmp_path) == ["1.2.840.17", "IM0001"]
    for name in find_images(tmp_path):
        np.testing.assert_array_equal(load_image(tmp_path / name), RAMP, strict=True)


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
    assert find_images(tmp_path) == ["2.PNG", "10.png", "b/2.png"]
    assert frame_count(tmp_path / "never opened.jpg") == 1


@needs_links
def test_a_link_keeps_its_name_and_a_loop_is_not_followed(tmp_path):
    draw(tmp_path, "10.png", "b/2.png")
    (tmp_path / "link.png").symlink_to(tmp_path / "10.png")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == ["10.png", "b/2.png", "link.png"]


def stated(path):
    """The scale and aspect that an example gets from its image."""
    example = with_spacing(Example.blank(Key(path.name), 1), read_header(path))
    return example.scale, example.aspect


DETECTOR = {"ImagerPixelSpacing": [0.3, 0.3]}
MAGNIFIED = {**DETECTOR, "EstimatedRadiographicMagnificationFactor": 1.5}


@pytest.mark.parametrize(
    ("tags", "scale", "aspect"),
    [
        (DETECTOR, 0.3, 1),
        (MAGNIFIED, 0.2, 1),
        ({**MAGNIFIED, "PixelSpacing": [0.3, 0.3]}, 0.2, 1),
        ({**MAGNIFIED, "PixelSpacing": [0.25, 0.25]}, 0.25, 1),
        ({**DETECTOR, "DistanceSourceToDetector": 1200, "DistanceSourceToPatient": 800}, 0.2, 1),
        ({"ImagePlanePixelSpacing": [0.3, 0.3], "RTImageSID": 1500, "RadiationMachineSAD": 1000}, 0.2, 1),
        (
            {"PixelSpacing": [0.3, 0.3], "DistanceSourceToDetector": 950, "DistanceSourceToPatient": 540},
            0.3,
            1,
        ),
        ({"PixelAspectRatio": [4, 3]}, None, 4 / 3),
    ],
)
def test_a_dicom_scale_is_that_in_the_patient(tmp_path, tags, scale, aspect):
    assert stated(save_dicom(tmp_path / "a.dcm", **tags)) == pytest.approx((scale, aspect))


def test_an_enhanced_dicom_rescales_each_frame_by_its_own_tags(tmp_path):
    def rescaling(slope):
        return item(PixelValueTransformationSequence=item(RescaleSlope=slope, RescaleIntercept=-100))

    pixels = np.stack([RAMP, RAMP])
    own = save_dicom(
        tmp_path / "a.dcm", pixels=pixels, PerFrameFunctionalGroupsSequence=rescaling(2) + rescaling(3)
    )
    shared = save_dicom(tmp_path / "b.dcm", pixels=pixels, SharedFunctionalGroupsSequence=rescaling(3))
    for path in (own, shared):
        np.testing.assert_array_equal(load_image(path, 1), RAMP * 3.0 - 100)


def test_an_inverted_dicom_shows_one_value_alike_in_every_frame(tmp_path):
    pixels = np.stack([RAMP, RAMP // 2])
    path = save_dicom(
        tmp_path / "a.dcm", pixels=pixels, PhotometricInterpretation="MONOCHROME1", FrameTime=40
    )
    np.testing.assert_array_equal([load_image(path, 0), load_image(path, 1)], 255 - pixels, strict=True)
    assert frame_times(path).tolist() == [0, 0.04]


def test_an_ome_tiff_has_the_calibration_layout_and_timing_of_its_xml(tmp_path):
    stack = np.arange(6, dtype=np.uint8).reshape(2, 3, 1, 1) + np.zeros_like(RAMP)
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stack, metadata={"axes": "CTYX", **sizes})
    assert stated(path) == (0.25, 2)
    assert load_image(path, read_header(path).hyperstack.frame(channel=1, time=1))[0, 0] == stack[1, 1, 0, 0]
    assert frame_times(path) is None
    tifffile.imwrite(path := tmp_path / "b.ome.tif", stack[0], metadata={"axes": "TYX", "TimeIncrement": 0.5})
    assert frame_times(path).tolist() == [0, 0.5, 1]


def test_a_scan_at_two_resolutions_has_an_aspect_but_no_scale(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.tif", dpi=(600, 300))
    assert stated(tmp_path / "a.tif") == (None, 2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.gif"])
@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_a_drawing_on_a_clear_ground_shows(tmp_path, name, ink, ground):
    lines = RAMP > 180
    drawing = np.dstack([np.full_like(RAMP, ink)] * 3 + [lines * np.uint8(255)])
    Image.fromarray(drawing).save(tmp_path / name, lossless=True)
    np.testing.assert_array_equal(load_image(tmp_path / name)[..., 0], np.where(lines, ink, ground))


def test_a_fourth_channel_that_is_no_opacity_changes_nothing(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([COLOUR, RAMP]), photometric="rgb")
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), COLOUR, strict=True)


def test_a_heic_photograph_opens_whatever_it_is_called(tmp_path, shared):
    for name in ("b.HEIC", "b.jpg"):
        path = write(tmp_path / name, (shared / "cases/heic-photos/b.heic").read_bytes())
        assert load_image(path).shape == (*read_header(path)[:2], 3) == (120, 160, 3)


def test_a_raw_file_is_listed_and_named_as_undecodable_unless_it_has_a_jpeg(tmp_path):
    draw(tmp_path, "a.jpg")
    for name in ("a.CR2", "b.CR2"):
        write(tmp_path / name, "II*\0")
    assert find_images(tmp_path) == ["a.jpg", "b.CR2"]
    with pytest.raises(WorkbenchError, match=r"b\.CR2.*cannot be decoded; save it as TIFF"):
        load_image(tmp_path / "b.CR2")
