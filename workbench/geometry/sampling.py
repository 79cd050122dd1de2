"""Compiled float32 kernels that read images. They are serial and free the GIL, so threads scale.

Positions are (row, column), with pixel centres on whole numbers. The kernels are written for the
compiler to vectorise: plain loops over flat arrays, one job to a loop, and unsigned indices, which
need no check for wrapping. They check no bounds, so they clamp every position into the image.

scikit-image's `warp` and `downscale_local_mean` do the same jobs too slowly for a search, which
samples at every step, and they convert the whole photograph where these read only the crop.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from workbench.errors import WorkbenchError

# The fast-math flags leave out "nnan" and "ninf", since the kernels must be able to test for both.
_FLAGS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}

kernel = numba.njit(cache=True, nogil=True, **_FLAGS)
"""Decorator that compiles a function as these kernels are, and caches it on disk.

Keep to loops over single values: each array expression, method or assignment to a slice takes up to a second
to compile.
"""
brief_kernel = numba.njit(cache=True, **_FLAGS)
"""As `kernel`, for one that takes microseconds. It keeps the GIL, as winning that back can take milliseconds."""
kernel_part = register_jitable(**_FLAGS)
"""Decorator for a function that only kernels call. It is compiled once, however many of them do."""

f32 = np.float32
u64 = np.uint64

GREY = np.array([[0.299, 0.587, 0.114]], f32)
"""The mix for `crop` that gives one channel: the luma of red, green and blue, by ITU-R BT.601."""
COLOUR = np.eye(3, dtype=f32)
"""The mix for `crop` that keeps red, green and blue."""

_FULL_SCALE = {np.dtype(np.uint8): 255, np.dtype(np.uint16): 65535, np.dtype(np.float32): 1}
_MAX_CHANNELS = 4  # red, green, blue and alpha
# Pixels read along each side of an averaged block, so that cost follows the crop and not the photograph.
_MAX_TAPS = 4
# Added to a crop's scale before it is rounded down to a block size. Averaging then starts at a scale of
# 1.6; below that, bilinear sampling alone aliases little and keeps more detail.
_BLOCK_ROUNDING = 0.4
_MAX_BLOCK = 1e6  # pixels a side, so that the pose of a diverged search cannot overflow an integer
# A texture whose deviation is under this share of its mean is flat: what varies is float32's rounding.
_LEAST_CONTRAST = 1e-5


def as_image(pixels: np.ndarray) -> np.ndarray:
    """Any grey or RGB array in the one form that the kernels read: (rows, columns, channels), read-only.

    Contiguous uint8, uint16 and float32 are not copied. Other types become float32, with white at 1.
    """
    image = np.asarray(pixels)
    if image.ndim == 2:
        image = image[:, :, None]
    is_numeric = image.dtype.kind in "buif"
    if image.ndim != 3 or image.shape[2] > _MAX_CHANNELS or not image.size or not is_numeric:
        raise WorkbenchError(
            f"An image must be (rows, columns) or (rows, columns, 3), not {np.shape(pixels)}."
        )
    dtype = image.dtype if image.dtype in _FULL_SCALE else f32
    image = np.ascontiguousarray(image, dtype).view()  # a view, so that the caller's array stays writeable
    image.flags.writeable = False
    return image


def shrink(
    image: np.ndarray, corner: np.ndarray, blocks: np.ndarray, factor: int, mix: np.ndarray
) -> np.ndarray:
    """Average part of an `as_image` array over square blocks of `factor` pixels a side.

    `corner` is the first block's top left pixel, and `blocks` how many there are down and across. `mix`
    (channels, 3) weighs red, green and blue. Returns (*blocks, channels) of intensities from 0 to 1.
    """
    out = np.empty((int(blocks[0]), int(blocks[1]), len(mix)), f32)
    _shrink(image, int(corner[0]), int(corner[1]), factor, mix, _gain(image, mix), out)
    return out


def crop(image: np.ndarray, pose: np.ndarray, shape: tuple[int, int], mix: np.ndarray = GREY) -> np.ndarray:
    """Resample an `as_image` array without aliasing; `pose` (3, 3) takes the crop's pixels to the image's.

    Returns (rows, columns, channels) of intensities from 0 to 1, with a channel for each row of `mix`.
    Edges repeat beyond the image.
    """
    if pose.shape != (3, 3):
        raise ValueError(f"a pose is (3, 3), not {pose.shape}")
    out = np.empty((*shape, len(mix)), f32)
    top, left, factor, rows, columns = _covering_blocks(pose, *shape, *image.shape[:2])
    blocks = np.empty((rows, columns, len(mix)), f32)
    _shrink(image, top, left, factor, mix, _gain(image, mix), blocks)
    _resample(blocks, pose, top, left, factor, out)
    return out


def _gain(image: np.ndarray, mix: np.ndarray) -> float:
    """What takes the image's white to 1. The mix is checked here, as the kernels trust its shape."""
    if mix.shape[1:] != (3,):
        raise ValueError("a mix has a red, a green and a blue weight for each channel")
    return 1 / _FULL_SCALE[image.dtype]


@brief_kernel
def _covering_blocks(
    pose: np.ndarray, rows: int, columns: int, height: int, width: int
) -> tuple[int, int, int, int, int]:
    """The blocks of an image under a crop: their top left pixel, their side, and how many lie down and across."""
    scale = np.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
    # The comparison is false for NaN, which then takes the safe branch.
    factor = int(min(scale + _BLOCK_ROUNDING, _MAX_BLOCK)) if scale > 1 else 1
    top, down = _covering_span(pose[0, 0] * rows, pose[0, 1] * columns, pose[0, 2], factor, height)
    left, across = _covering_span(pose[1, 0] * rows, pose[1, 1] * columns, pose[1, 2], factor, width)
    return top, left, factor, down, across


@kernel_part
def _covering_span(down: float, across: float, origin: float, factor: int, length: int) -> tuple[int, int]:
    """The first pixel and the number of the blocks under a crop, along an axis of the image of that `length`.

    On that axis, the crop's corner is at `origin`, and its two sides reach `down` and `across` from there.
    """
    reach = (abs(down) + abs(across)) / (2 * factor) + 1  # with a block to spare, for interpolation
    middle = (origin + (down + across) / 2) / factor
    last_block = (length - 1) // factor
    first = int(min(middle - reach, last_block)) if middle > reach else 0
    last = int(min(middle + reach, last_block)) if middle > -reach else 0
    return first * factor, max(last - first + 1, 2)  # interpolation needs two


@kernel
def _shrink(
    image: np.ndarray, top: int, left: int, factor: int, mix: np.ndarray, gain: float, out: np.ndarray
) -> None:
    """Fill `out` a row of blocks at a time: sum its image rows, and then sum across and mix the channels."""
    height, width, depth = image.shape
    rows, columns, channels = out.shape
    taps = min(factor, _MAX_TAPS)
    offsets = np.empty(_MAX_TAPS, np.int64)  # the pixels of a block that are read, spread evenly
    for tap in range(_MAX_TAPS):
        offsets[tap] = (2 * min(tap, taps - 1) + 1) * factor // (2 * taps)
    weight = f32(gain / (taps * taps))
    sums = np.empty(columns * factor * depth, f32)
    inside = u64(min(columns * factor, width - left) * depth)
    starts = np.empty(_MAX_TAPS, np.uint64)
    flat = image.reshape(-1)
    flat_out = out.reshape(-1)
    for row in range(rows):
        for tap in range(_MAX_TAPS):
            starts[tap] = (min(top + row * factor + offsets[tap], height - 1) * width + left) * depth
        _sum_down(flat, starts, taps, inside, sums)
        for i in range(inside, u64(len(sums))):  # the last pixel repeats beyond the image
            sums[i] = sums[i - u64(depth)]
        for channel in range(channels):
            colour = (weight * mix[channel, 0], weight * mix[channel, 1], weight * mix[channel, 2])
            first = u64(row * columns * channels + channel)
            _sum_across(sums, depth, factor, offsets, colour, flat_out, first, u64(channels), u64(columns))


@kernel_part
def _sum_down(pixels: np.ndarray, starts: np.ndarray, taps: int, count: np.uint64, out: np.ndarray) -> None:
    """Sum runs of `count` flat `pixels`, from the first `taps` of the four `starts`, leaving out NaN."""
    a, b, c, d = starts[0], starts[1], starts[2], starts[3]
    if taps == 1:
        for i in range(count):
            out[i] = _finite(pixels[a + i])
    elif taps == 2:
        for i in range(count):
            out[i] = _finite(pixels[a + i]) + _finite(pixels[b + i])
    else:
        fourth = f32(taps > 3)
        for i in range(count):
            three = _finite(pixels[a + i]) + _finite(pixels[b + i]) + _finite(pixels[c + i])
            out[i] = three + fourth * _finite(pixels[d + i])


@kernel_part
def _finite(value: float) -> f32:
    return f32(value) if abs(f32(value)) < f32(np.inf) else f32(0)


@kernel_part
def _sum_across(
    line: np.ndarray,
    depth: int,
    factor: int,
    offsets: np.ndarray,
    colour: tuple[f32, f32, f32],
    out: np.ndarray,
    first: np.uint64,
    stride: np.uint64,
    count: np.uint64,
) -> None:
    """Sum the pixels at `offsets` of `count` blocks of a flat `line`, into `out[first::stride]`.

    A pixel has `depth` channels. `colour` weighs its red, green and blue, and alpha is left out.
    """
    red, green, blue = colour
    # One channel at full and at half size has loops of its own, since fixed strides vectorise.
    if stride == 1 and depth == 1 and factor == 1:
        for i in range(count):
            out[first + i] = (red + green + blue) * line[i]
    elif stride == 1 and depth == 1 and factor == 2:
        for i in range(count):
            out[first + i] = (red + green + blue) * (line[u64(2) * i] + line[u64(2) * i + u64(1)])
    elif stride == 1 and depth == 3 and factor == 1:
        for i in range(count):
            out[first + i] = _mixed(line, u64(3) * i, u64(1), colour)
    elif stride == 1 and depth == 3 and factor == 2:
        for i in range(count):
            at = u64(6) * i
            out[first + i] = _mixed(line, at, u64(1), colour) + _mixed(line, at + u64(3), u64(1), colour)
    else:
        step = u64(depth > 2)  # a grey pixel is read as all three colours
        for tap in range(min(factor, _MAX_TAPS)):
            offset = u64(offsets[tap] * depth)
            for i in range(count):
                value = _mixed(line, i * u64(factor * depth) + offset, step, colour)
                out[first + i * stride] = value + (out[first + i * stride] if tap > 0 else f32(0))


@kernel_part
def _mixed(line: np.ndarray, at: np.uint64, step: np.uint64, colour: tuple[f32, f32, f32]) -> f32:
    return colour[0] * line[at] + colour[1] * line[at + step] + colour[2] * line[at + step + step]


@kernel_part
def bilinear_cell(row: np.float32, column: np.float32, height: int, width: int) -> tuple[int, f32, f32]:
    """Where a position falls among the pixels of an image of at least 2 × 2, clamped to its edges.

    Returns the flat index of the pixel above and left of it, and the fractions of a pixel, from 0 to 1,
    that it lies down and across from there.
    """
    # Written so that NaN, too, lands inside the image.
    row = min(row, f32(height - 1)) if row > 0 else f32(0)
    column = min(column, f32(width - 1)) if column > 0 else f32(0)
    top = min(np.int32(row), np.int32(height - 2))
    left = min(np.int32(column), np.int32(width - 2))
    return int(top * np.int32(width) + left), row - f32(top), column - f32(left)


@kernel_part
def _interpolate(
    image: np.ndarray, cells: np.ndarray, downs: np.ndarray, acrosses: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Write bilinear samples (positions × channels) into the flat `out`, from index `first` on.

    The positions are as `bilinear_cell` gives them. It runs in an earlier loop, which then vectorises.
    """
    _, width, depth = image.shape
    flat = image.reshape(-1)
    channels = u64(depth)
    below = u64(width * depth)  # the flat step to the next row
    if depth == 1:  # a loop of its own is a quarter quicker
        for i in range(u64(len(cells))):
            out[u64(first) + i] = _between(flat, u64(cells[i]), below, u64(1), downs[i], acrosses[i])
    else:
        for channel in range(channels):
            for i in range(u64(len(cells))):
                at = u64(cells[i]) * channels + channel
                value = _between(flat, at, below, channels, downs[i], acrosses[i])
                out[u64(first) + i * channels + channel] = value


@kernel_part
def _between(
    flat: np.ndarray, at: np.uint64, below: np.uint64, right: np.uint64, down: f32, across: f32
) -> f32:
    """The value a fraction of the way `down` and `across` from a pixel, given the flat steps to its neighbours."""
    upper = flat[at] + across * (flat[at + right] - flat[at])
    lower = flat[at + below] + across * (flat[at + below + right] - flat[at + below])
    return upper + down * (lower - upper)


@kernel
def _resample(
    blocks: np.ndarray, pose: np.ndarray, top: int, left: int, factor: int, out: np.ndarray
) -> None:
    """Fill `out` (rows, columns, channels) from `blocks` of the image, into which `pose` takes its pixels."""
    rows, columns, channels = out.shape
    centre = (factor - 1) / 2
    y_per_row = f32(pose[0, 0] / factor)
    y_per_column = f32(pose[0, 1] / factor)
    y_origin = f32((pose[0, 2] - top - centre) / factor)
    x_per_row = f32(pose[1, 0] / factor)
    x_per_column = f32(pose[1, 1] / factor)
    x_origin = f32((pose[1, 2] - left - centre) / factor)
    height, width, _ = blocks.shape
    cells = np.empty(columns, np.uint32)
    downs = np.empty(columns, f32)
    acrosses = np.empty(columns, f32)
    flat_out = out.reshape(-1)
    for row in range(rows):
        for i in range(columns):
            y = y_per_row * f32(row) + y_per_column * f32(np.int32(i)) + y_origin
            x = x_per_row * f32(row) + x_per_column * f32(np.int32(i)) + x_origin
            cells[i], downs[i], acrosses[i] = bilinear_cell(y, x, height, width)
        _interpolate(blocks, cells, downs, acrosses, flat_out, row * columns * channels)


@kernel
def _sample(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Flat bilinear samples (positions × channels) at `rows` and `columns` (positions,), which are overwritten."""
    height, width, depth = image.shape
    cells = np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        cells[i], rows[i], columns[i] = bilinear_cell(rows[i], columns[i], height, width)
    out = np.empty(len(rows) * depth, f32)
    _interpolate(image, cells, rows, columns, out, 0)
    return out


def sample_points(channels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Bilinear samples (..., channels) of a float32 image (rows, columns, channels) at (..., 2).

    Edges repeat beyond the image.
    """
    if min(channels.shape[:2]) < 2:
        raise ValueError("an image to sample needs two rows and two columns")
    rows, columns = np.array(positions.reshape(-1, 2).T, f32, order="C")
    return _sample(channels, rows, columns).reshape(*positions.shape[:-1], -1)


@kernel
def sample_warped(
    channels: np.ndarray, anchors: np.ndarray, weights: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """A flat texture (pixels × channels), sampled through a warp that is linear in `points` (n, 2).

    Each pixel lands on a weighted sum of k landmarks. `anchors` (k, pixels) says which they are, and
    `weights` (k, pixels) how much each counts.
    """
    count = anchors.shape[1]
    point_rows = np.empty(len(points), f32)
    point_columns = np.empty(len(points), f32)
    for i in range(len(points)):
        point_rows[i] = points[i, 0]
        point_columns[i] = points[i, 1]
    rows = np.empty(count, f32)
    columns = np.empty(count, f32)
    for i in range(count):
        rows[i] = 0
        columns[i] = 0
    # Three anchors in a pass, as a triangle has: corners a, b, c and barycentric coordinates u, v, w.
    whole = len(anchors) - len(anchors) % 3
    for k in range(0, whole, 3):
        for i in range(count):
            a = anchors[k, i]
            b = anchors[k + 1, i]
            c = anchors[k + 2, i]
            u = weights[k, i]
            v = weights[k + 1, i]
            w = weights[k + 2, i]
            rows[i] += u * point_rows[a] + v * point_rows[b] + w * point_rows[c]
            columns[i] += u * point_columns[a] + v * point_columns[b] + w * point_columns[c]
    for k in range(whole, len(anchors)):
        for i in range(count):
            rows[i] += weights[k, i] * point_rows[anchors[k, i]]
            columns[i] += weights[k, i] * point_columns[anchors[k, i]]
    return _sample(channels, rows, columns)


@kernel
def standardise(texture: np.ndarray) -> tuple[float, float]:
    """Give a flat float32 texture zero mean and unit variance, in place. One with no contrast becomes zeros.

    Returns the gain (standard deviation) and the offset (mean) that were taken out.
    """
    # Summing differences from one pixel keeps float32's precision in a bright, faint texture.
    first = texture[0]
    differences = f32(0)
    for i in range(len(texture)):
        differences += texture[i] - first
    offset = first + differences / f32(len(texture))
    squares = f32(0)
    for i in range(len(texture)):
        squares += (texture[i] - offset) ** 2
    gain = f32(np.sqrt(squares / len(texture)))
    factor = f32(1) / gain if gain > _LEAST_CONTRAST * abs(offset) else f32(0)
    for i in range(len(texture)):
        texture[i] = (texture[i] - offset) * factor
    return float(gain), float(offset)
