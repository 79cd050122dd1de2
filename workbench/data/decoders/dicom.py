"""DICOM, through pydicom."""

import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from workbench.data.decoders.common import (
    Header,
    Spacing,
    check_frame,
    check_size,
    file_version,
    import_extra,
)

_PREAMBLE_BYTES = 128  # before the letters DICM
_DEFLATED = "1.2.840.10008.1.2.1.99"  # the transfer syntax in which the whole data set is compressed
_CENTIMETRES = 3  # as an ultrasound region's physical unit
# Best first: in the patient, then at the detector, then on scanned film.
_SPACING_TAGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")


def is_dicom_image(path: Path) -> bool:
    """Whether a file starts as DICOM does, and is not the index of a disc."""
    try:
        if path.name.upper() == "DICOMDIR" or not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] == b"DICM"
    except (OSError, ValueError):
        return False


class Dicom:
    """One frame or many, in the modality's own values, such as Hounsfield units."""

    def count(self, path: Path) -> int:
        """How many frames the file holds."""
        return int(_tags(*file_version(path)).get("NumberOfFrames") or 1)

    def header(self, path: Path) -> Header:
        """The size, and the spacing in millimetres if the file states one."""
        tags = _tags(*file_version(path))
        return Header(tags.Rows, tags.Columns, spacing=next(_spacings(tags), None))

    def read(self, path: Path, frame: int) -> tuple[np.ndarray, int]:
        """One frame, in which larger values are brighter."""
        tags = _tags(*file_version(path))
        tools = import_extra("pydicom.pixels", "dicom")
        check_size(tags.Rows, tags.Columns)
        check_frame(frame, self.count(path))
        # From a path pydicom reads just the one frame, which it cannot do inside a deflated file.
        deflated = tags.file_meta.get("TransferSyntaxUID") == _DEFLATED
        source = import_extra("pydicom", "dicom").dcmread(path) if deflated else path
        pixels = tools.pixel_array(source, index=frame)
        if tags.PhotometricInterpretation == "PALETTE COLOR":
            return tools.apply_color_lut(pixels, tags), 1
        pixels = tools.apply_modality_lut(pixels, tags)
        if tags.PhotometricInterpretation == "MONOCHROME1":
            pixels = pixels.max() - pixels
        return pixels, 1


@lru_cache(maxsize=4)
def _tags(path: Path, *_version: int) -> Any:
    tags = import_extra("pydicom", "dicom").dcmread(path, stop_before_pixels=True)
    if "Rows" not in tags:
        raise ValueError("it is a DICOM file that holds no picture")
    return tags


def _spacings(tags: Any) -> Iterator[Spacing]:
    """The usable spacings that a file states, best first."""
    for stated in _stated_spacings(tags):
        try:
            height, width = map(float, stated)
        except (TypeError, ValueError):  # absent, empty or malformed
            continue
        if 0 < height < math.inf and 0 < width < math.inf:
            yield Spacing(height, width, "mm")


def _stated_spacings(tags: Any) -> Iterator[Any]:
    """Pairs of the distance between rows and that between columns, in millimetres."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in (tags.get(groups) or [])[:1]:
            for measures in group.get("PixelMeasuresSequence") or []:
                yield measures.get("PixelSpacing")
    yield from map(tags.get, _SPACING_TAGS)
    # Ultrasound states a spacing for each region of the screen, which is the image's if they agree.
    regions = {
        (10 * abs(region.get("PhysicalDeltaY") or 0), 10 * abs(region.get("PhysicalDeltaX") or 0))
        for region in tags.get("SequenceOfUltrasoundRegions") or []
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    if len(regions) == 1:
        yield regions.pop()
