"""The one step between a format's (x, y) and the (row, column) of the upright image."""

import numpy as np
from numpy.typing import ArrayLike

from workbench.contracts.formats import Format, ReadOptions
from workbench.data.decoders import Header
from workbench.data.images import upright_points, upright_size


def needs_size(format: Format, flip_y: bool = False) -> bool:
    return format.relative or format.y_up != flip_y


def from_file(xy: ArrayLike, format: Format, options: ReadOptions, header: Header | None) -> np.ndarray:
    """`header` may be None only where the size is not needed."""
    points = np.array(xy, dtype=np.float64).reshape(-1, 2)[:, ::-1]
    stored = options.exif == "stored" and not format.native
    size = (0, 0) if header is None else header[:2] if stored else upright_size(header)
    if format.relative:
        points = points * size
    points = points - (0 if options.zero_based else 1 if options.one_based else format.first_pixel)
    if format.y_up != options.flip_y:
        points[:, 0] = size[0] - points[:, 0]
    return upright_points(points, header) if header and stored else points


def to_file(points: ArrayLike, format: Format, header: Header | None) -> np.ndarray:
    result = np.array(points, dtype=np.float64).reshape(-1, 2)
    size = (0, 0) if header is None else upright_size(header)
    if format.y_up:
        result[:, 0] = size[0] - result[:, 0]
    result += format.first_pixel
    return (result / size if format.relative else result)[:, ::-1]
