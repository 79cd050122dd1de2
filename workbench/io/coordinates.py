"""The one step between a format's (x, y) and the (row, column) of the upright image."""

import numpy as np
from numpy.typing import ArrayLike

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.formats import Format, Record
from workbench.contracts.read_options import ReadOptions
from workbench.data.decoders import Header
from workbench.data.images import upright_points, upright_size
from workbench.data.numbers import BadRecord

IMAGEJ_ROUNDING = 0.0005  # of a measurement, in its units: ImageJ prints three decimals


def needs_size(format: Format, flip_y: bool = False) -> bool:
    """Whether the format's coordinates mean nothing without the size of their image."""
    return format.relative or format.y_up != flip_y


def from_file(
    xy: ArrayLike,
    format: Format,
    options: ReadOptions,
    header: Header | None,
    stretch: float | np.ndarray = 1.0,
) -> np.ndarray:
    """(n, 2) pixels as (row, column). With no `header`, the image is taken to have no size.

    `stretch` is the image's (height, width) over that of the picture on which the points were placed.
    """
    points = np.array(xy, dtype=np.float64).reshape(-1, 2)[:, ::-1]
    size = _size(format, options, header) if header else (0, 0)
    if format.relative:
        points = points * size
    first_pixel = 0 if options.zero_based else 1 if options.one_based else format.first_pixel
    points = (points - first_pixel) * stretch
    if format.y_up != options.flip_y:
        points[:, 0] = size[0] - points[:, 0]
    return upright_points(points, header) if header and _on_stored(format, options) else points


def to_file(points: ArrayLike, format: Format, header: Header | None) -> np.ndarray:
    """(n, 2) in the format's (x, y), from (row, column). `header` may be None unless `needs_size`."""
    result = np.array(points, dtype=np.float64).reshape(-1, 2)
    size = (0, 0) if header is None else upright_size(header)
    if format.y_up:
        result[:, 0] = size[0] - result[:, 0]
    result += format.first_pixel
    return (result / size if format.relative else result)[:, ::-1]


def stretch_of(
    record: Record, format: Format, options: ReadOptions, header: Header | None
) -> float | np.ndarray:
    """The `stretch` that a record needs. Raises BadRecord if it is for another size, unless told to rescale."""
    if not (header and record.size and min(record.size) > 0):
        return 1.0
    stated = record.size[::-1]
    actual = _size(format, options, header)
    # Tools state the size of a rotated photograph either way round.
    if stated in (header[:2], upright_size(header)):
        return 1.0
    stretch = np.divide(actual, stated)
    same_shape = abs(stated[0] * stretch[1] - actual[0]) <= max(1, stretch[1])  # but for rounding
    if format.relative and (same_shape or options.rescale):
        return 1.0
    if options.rescale:
        return stretch
    raise BadRecord(
        f"{record.image} is said to be {stated[1]} × {stated[0]} pixels, but is {actual[1]} × {actual[0]}"
        " (if it was resized, say --rescale)",
        "rescale",
    )


def uncalibrate(file: AnnotationFile, format: Format, records: list[Record], header: Header) -> None:
    """Turn the points of one image's records from the image's own units into pixels, in place.

    A person may have removed the scale before measuring. So the numbers are left as they are if converting them
    would put them outside the image, or would move them off the whole and half pixels where clicks fall.
    """
    if header.spacing is None or file.options.units == "pixels":
        return
    pixel = np.array([header.spacing.width, header.spacing.height])
    origin = header.spacing.origin[::-1]
    measured = np.array([point for record in records for point in record.points]).reshape(-1, 2)
    measured = measured[np.isfinite(measured).all(axis=1)]
    converted = measured / pixel + origin
    if file.options.units == "auto" and _inside(measured, header):
        as_pixels = _on_grid(measured, 0)
        as_units = _on_grid(converted, IMAGEJ_ROUNDING / pixel)
        if not _inside(converted, header) or (as_pixels and not as_units) or np.allclose(measured, converted):
            return
        if format.calibrated == "perhaps" and as_pixels == as_units:
            choice = "say --units pixels or image"
            raise file.refusal(f"may be in pixels or in its image's {header.spacing.unit}; {choice}", "units")
    for record in records:
        record.points = [np.divide(point, pixel) + origin for point in record.points]


def _on_stored(format: Format, options: ReadOptions) -> bool:
    return options.exif == "stored" and not format.native


def _size(format: Format, options: ReadOptions, header: Header) -> tuple[int, int]:
    """(rows, columns) of the picture that the file's points refer to."""
    return (header.rows, header.columns) if _on_stored(format, options) else upright_size(header)


def _inside(xy: np.ndarray, header: Header) -> bool:
    return bool(((xy >= -1) & (xy <= (header.columns + 1, header.rows + 1))).all())


def _on_grid(xy: np.ndarray, tolerance: float | np.ndarray) -> bool:
    return bool((np.abs(xy - np.round(2 * xy) / 2) <= tolerance + 1e-3).all())
