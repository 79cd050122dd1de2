"""What an OME-TIFF says of its pixels. Fiji reads this through Bio-Formats, in place of the TIFF's own tags."""

import math
from collections.abc import Mapping

from workbench.data.decoders.common import Hyperstack, Spacing

# Microns in each unit. The two spellings of the micron are the micro sign and the Greek letter.
_MICRONS = {"Å": 1e-4, "pm": 1e-6, "nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}


def description(xml: str | None) -> Mapping[str, str]:
    """The attributes of the first image's Pixels element; none if the file has no sound OME-XML."""
    if not xml:
        return {}
    from defusedxml import ElementTree

    try:
        pixels = ElementTree.fromstring(xml).find("{*}Image/{*}Pixels")
    except (ElementTree.ParseError, ValueError):
        return {}
    return {} if pixels is None else pixels.attrib


def spacing(pixels: Mapping[str, str]) -> Spacing | None:
    """A pixel's size in microns, which is the unit that Fiji measures in."""

    def side(axis: str) -> float:
        unit = pixels.get(f"PhysicalSize{axis}Unit", "µm")
        return float(pixels.get(f"PhysicalSize{axis}") or 0) * _MICRONS.get(unit, 0)

    width = side("X")
    height = side("Y") or width
    return Spacing(height, width, "µm") if 0 < width < math.inf and 0 < height < math.inf else None


def hyperstack(pixels: Mapping[str, str], samples: int) -> Hyperstack | None:
    """How the pages are arranged, if there are several. One page holds `samples` channels, as RGB has three."""
    channels, slices, times = (int(pixels.get(f"Size{axis}", 1)) for axis in "CZT")
    channels = max(channels // samples, 1)
    order = pixels.get("DimensionOrder", "").removeprefix("XY")
    if channels * slices * times < 2 or sorted(order) != sorted("CZT"):
        return None
    return Hyperstack(channels, slices, times, order)
