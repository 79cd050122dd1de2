"""DICOM, through pydicom."""

import math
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
# Spacings that are measured at the detector or on film, where a projection is larger than the patient.
_DETECTOR_TAGS = ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
# Distances from the source to the detector and to the patient, in radiography and in radiotherapy.
_DISTANCE_TAGS = (
    ("DistanceSourceToDetector", "DistanceSourceToPatient"),
    ("RTImageSID", "RadiationMachineSAD"),
)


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
        """The size, with the spacing in millimetres or else the pixels' aspect, if the file states either."""
        tags = _tags(*file_version(path))
        height, width = _pair(tags.get("PixelAspectRatio")) or (1, 1)
        return Header(tags.Rows, tags.Columns, spacing=_spacing(tags), aspect=height / width)

    def times(self, path: Path) -> np.ndarray | None:
        """From the milliseconds between the frames of a cine loop."""
        tags = _tags(*file_version(path))
        count = self.count(path)
        steps = np.array(tags.get("FrameTimeVector") or [tags.get("FrameTime") or 0] * count, float, ndmin=1)
        if count < 2 or len(steps) != count or not (steps[1:] > 0).all():
            return None
        return (np.cumsum(steps) - steps[0]) / 1000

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
        pixels = tools.apply_modality_lut(pixels, _rescaling(tags, frame))
        if tags.PhotometricInterpretation != "MONOCHROME1":
            return pixels, 1
        # Black and white change places within all that the file could hold, so every frame is treated alike.
        levels = 2 ** tags.get("BitsStored", 0)
        lowest = -levels // 2 if tags.get("PixelRepresentation") else 0
        ends = tools.apply_modality_lut(np.array([lowest, lowest + levels - 1]), _rescaling(tags, 0))
        return (ends.astype(float).sum() - pixels).astype(pixels.dtype), 1


@lru_cache(maxsize=4)
def _tags(path: Path, *_version: int) -> Any:
    tags = import_extra("pydicom", "dicom").dcmread(path, stop_before_pixels=True)
    if "Rows" not in tags:
        raise ValueError("it is a DICOM file that holds no picture")
    return tags


def _group(tags: Any, name: str, frame: int = 0) -> Any:
    """The tags that an enhanced file keeps in the named sequence for a frame, or for all; empty if none."""
    own = (tags.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    groups = [*own, *(tags.get("SharedFunctionalGroupsSequence") or [])]
    return next((item for group in groups for item in group.get(name) or []), {})


def _rescaling(tags: Any, frame: int) -> Any:
    """The tags that turn a frame's stored values into the modality's."""
    return _group(tags, "PixelValueTransformationSequence", frame) or tags


def _pair(stated: Any) -> tuple[float, float] | None:
    """A tag's two positive numbers, which are for down and across; None if it is absent or malformed."""
    try:
        down, across = map(float, stated)
    except (TypeError, ValueError):
        return None
    return (down, across) if 0 < down < math.inf and 0 < across < math.inf else None


def _spacing(tags: Any) -> Spacing | None:
    """The spacing in the patient or, failing that, at the detector along with the magnification."""
    enhanced = _group(tags, "FramePixelDataPropertiesSequence")
    at_detector = next(
        filter(None, (_pair(tags.get(name) or enhanced.get(name)) for name in _DETECTOR_TAGS)), None
    )
    stated = (
        _group(tags, "PixelMeasuresSequence").get("PixelSpacing"),
        _group(tags, "ProjectionPixelCalibrationSequence").get("ObjectPixelSpacingInCenterOfBeam"),
        tags.get("PixelSpacing"),
        at_detector,
        _ultrasound_spacing(tags),
    )
    best = next(filter(None, map(_pair, stated)), None)
    if best is None:
        return None
    # A PixelSpacing that only repeats the detector's has not been corrected, unless the file says that it has.
    is_magnified = best == at_detector and not tags.get("PixelSpacingCalibrationType")
    return Spacing(*best, "mm", magnification=_magnification(tags) if is_magnified else 1.0)


def _magnification(tags: Any) -> float:
    """How many times larger than the patient a projection is; 1 if the file does not tell."""
    ratios = [(tags.get("EstimatedRadiographicMagnificationFactor"), 1)]
    ratios += [(tags.get(far), tags.get(near)) for far, near in _DISTANCE_TAGS]
    factors = (far / near for far, near in filter(None, map(_pair, ratios)))
    return next((factor for factor in factors if factor >= 1), 1.0)


def _ultrasound_spacing(tags: Any) -> tuple[float, float] | None:
    """Ultrasound states a spacing for each region of the screen. It is the image's if they all agree."""
    regions = {
        (10 * abs(region.get("PhysicalDeltaY") or 0), 10 * abs(region.get("PhysicalDeltaX") or 0))
        for region in tags.get("SequenceOfUltrasoundRegions") or []
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    return regions.pop() if len(regions) == 1 else None
