"""Compiled float32 kernels that read images. They are serial and free the GIL, so threads scale.

Positions are (row, column), with pixel centres on whole numbers. The kernels are written for the
compiler to vectorise: plain loops over flat arrays, one job to a loop, and unsigned indices, which
need no check for wrapping. They check no bounds, so they clamp every position into the image.

scikit-image's `warp` and `downscale_local_mean` do the same jobs too slowly for a search, which
samples at every step, and they convert the whole photograph where these read only the crop.
"""

import numba
import numpy as np

from workbench.errors import WorkbenchError

# The fast-math flags leave out "nnan" and "ninf", since the kernels must be able to test for both.
kernel = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"}
)
"""Decorator that compiles a function as these kernels are, and caches it on disk."""

_inlined = numba.njit(inline="always")  # for the parts of a kernel, which take on its flags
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
    if mix.shape[1:] != (3,):
        raise ValueError("a mix has a red, a green and a blue weight for each channel")
    out = np.zeros((blocks[0], blocks[1], len(mix)), f32)
    gain = 1 / _FULL_SCALE[image.dtype]
    _shrink(image, corner[0], corner[1], factor, mix, gain, out)
    return out


def crop(image: np.ndarray, pose: np.ndarray, shape: tuple[int, int], mix: np.ndarray = GREY) -> np.ndarray:
    """Resample an `as_image` array without aliasing; `pose` (3, 3) takes the crop's pixels to the image's.

    Returns (*shape, channels) of intensities from 0 to 1, with a channel for each row of `mix`.
    Edges repeat beyond the image.
    """
    factor, corner, blocks, to_blocks = _covering_blocks(
        pose, shape[0], shape[1], image.shape[0], image.shape[1]
    )
    averaged = shrink(image, corner, blocks, factor, mix)
    out = np.empty((*shape, len(mix)), f32)
    _resample(averaged, to_blocks, out)
    return out


@kernel
def _covering_blocks(
    pose: np.ndarray, rows: int, columns: int, height: int, width: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The blocks of a `height` × `width` image that lie under a crop of `rows` × `columns`.

    Returns `shrink`'s factor, corner and blocks, and the pose (2, 3) from the crop to those blocks.
    """
    scale = np.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
    # Here and below, the comparison is false for NaN, which then takes the safe branch.
    factor = int(min(scale + _BLOCK_ROUNDING, _MAX_BLOCK)) if scale > 1 else 1
    corner = np.empty(2, np.int64)
    blocks = np.empty(2, np.int64)
    to_blocks = np.empty((2, 3), f32)
    for axis in range(2):
        last_block = ((height, width)[axis] - 1) // factor
        # The crop's extent along this axis, in blocks, with one to spare on each side for interpolation.
        down = pose[axis, 0] * rows
        across = pose[axis, 1] * columns
        low = (pose[axis, 2] + min(down, 0) + min(across, 0)) / factor - 1
        high = (pose[axis, 2] + max(down, 0) + max(across, 0)) / factor + 1
        first = int(min(low, last_block)) if low > 0 else 0
        last = int(min(high, last_block)) if high > 0 else 0
        corner[axis] = first * factor
        blocks[axis] = max(last - first + 1, 2)  # interpolation needs two

        block_centre = (factor - 1) / 2
        to_blocks[axis, 0] = pose[axis, 0] / factor
        to_blocks[axis, 1] = pose[axis, 1] / factor
        to_blocks[axis, 2] = (pose[axis, 2] - corner[axis] - block_centre) / factor
    return factor, corner, blocks, to_blocks


@kernel
def _shrink(
    image: np.ndarray, top: int, left: int, factor: int, mix: np.ndarray, gain: float, out: np.ndarray
) -> None:
    """Fill `out` a row of blocks at a time: sum its image rows, mix their channels, then sum across."""
    height, width, depth = image.shape
    rows, columns, channels = out.shape
    taps = min(factor, _MAX_TAPS)
    offsets = (2 * np.arange(taps) + 1) * factor // (2 * taps)  # of the taps, spread evenly over a block
    weights = mix * f32(gain / taps**2)
    columns_read = min(columns * factor, width - left)
    sums = np.empty(columns_read * depth, f32)
    line = np.empty(columns * factor, f32)
    flat = image.reshape(-1)
    flat_out = out.reshape(-1)
    for row in range(rows):
        for tap in range(taps):
            image_row = min(top + row * factor + offsets[tap], height - 1)
            first = u64((image_row * width + left) * depth)
            for i in range(u64(len(sums))):
                sums[i] = f32(flat[first + i]) + (sums[i] if tap > 0 else f32(0))
        for channel in range(channels):
            _mix_line(sums, depth, weights[channel, 0], weights[channel, 1], weights[channel, 2], line)
            _pool_line(line, offsets, factor, flat_out, row * columns * channels + channel, channels)


@_inlined
def _mix_line(pixels: np.ndarray, depth: int, red: f32, green: f32, blue: f32, out: np.ndarray) -> None:
    """Mix a flat line of `depth` channels, leaving out alpha and NaN, and repeat its end to fill `out`."""
    count = len(pixels) // depth
    # The common depths have loops of their own, since a fixed stride vectorises.
    if depth == 1:
        for i in range(count):
            out[i] = (red + green + blue) * pixels[i]
    elif depth == 3:
        for i in range(count):
            out[i] = red * pixels[u64(3 * i)] + green * pixels[u64(3 * i + 1)] + blue * pixels[u64(3 * i + 2)]
    else:
        step = 1 if depth == 4 else 0  # grey with alpha reads its one grey as all three colours
        for i in range(count):
            at = depth * i
            out[i] = red * pixels[at] + green * pixels[at + step] + blue * pixels[at + 2 * step]
    for i in range(count):
        out[i] = out[i] if abs(out[i]) < f32(np.inf) else f32(0)
    for i in range(count, len(out)):
        out[i] = out[count - 1]


@_inlined
def _pool_line(
    line: np.ndarray, offsets: np.ndarray, factor: int, out: np.ndarray, first: int, stride: int
) -> None:
    """Sum the taps of each block of `line` into the zeroed `out[first::stride]`."""
    # Grey at full and at half size have loops of their own, since a fixed stride vectorises.
    if factor == 1 and stride == 1:
        for i in range(len(line)):
            out[u64(first + i)] = line[i]
    elif factor == 2 and stride == 1:
        for i in range(len(line) // 2):
            out[u64(first + i)] = line[u64(2 * i)] + line[u64(2 * i + 1)]
    else:
        for offset in offsets:
            for i in range(len(line) // factor):
                out[u64(first + i * stride)] += line[u64(i * factor + offset)]


@_inlined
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


@_inlined
def _interpolate(
    image: np.ndarray, cells: np.ndarray, downs: np.ndarray, acrosses: np.ndarray, out: np.ndarray
) -> None:
    """Fill the flat `out` (positions × channels) from each position's `bilinear_cell`."""
    flat = image.reshape(-1)
    channels = u64(image.shape[2])
    below = u64(image.shape[1]) * channels  # the flat step to the next row
    for channel in range(channels):
        for i in range(u64(len(cells))):
            at = u64(cells[i]) * channels + channel
            upper = flat[at] + acrosses[i] * (flat[at + channels] - flat[at])
            lower = flat[at + below] + acrosses[i] * (flat[at + below + channels] - flat[at + below])
            out[i * channels + channel] = upper + downs[i] * (lower - upper)


@kernel
def _resample(image: np.ndarray, pose: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (rows, columns, channels) with bilinear samples; `pose` takes its pixels to the image's."""
    rows, columns, _ = out.shape
    cells = np.empty(columns, np.int32)
    downs = np.empty(columns, f32)
    acrosses = np.empty(columns, f32)
    y_per_row, y_per_column, y_origin = pose[0]
    x_per_row, x_per_column, x_origin = pose[1]
    for row in range(rows):
        # Positions first and pixels second, so that the first loop vectorises.
        for i in range(columns):
            y = y_per_row * f32(row) + y_per_column * f32(i) + y_origin
            x = x_per_row * f32(row) + x_per_column * f32(i) + x_origin
            cells[i], downs[i], acrosses[i] = bilinear_cell(y, x, image.shape[0], image.shape[1])
        _interpolate(image, cells, downs, acrosses, out[row].reshape(-1))


@kernel
def _sample(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Flat bilinear samples (positions × channels) at `rows` and `columns` (positions,)."""
    count = len(rows)
    cells = np.empty(count, np.int32)
    downs = np.empty(count, f32)
    acrosses = np.empty(count, f32)
    for i in range(count):
        cells[i], downs[i], acrosses[i] = bilinear_cell(rows[i], columns[i], image.shape[0], image.shape[1])
    out = np.empty(count * image.shape[2], f32)
    _interpolate(image, cells, downs, acrosses, out)
    return out


def sample_points(channels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Bilinear samples (..., channels) of a float32 image (rows, columns, channels) at (..., 2).

    Edges repeat beyond the image.
    """
    if min(channels.shape[:2]) < 2:
        raise ValueError("an image to sample needs two rows and two columns")
    rows, columns = np.ascontiguousarray(positions.reshape(-1, 2).T, f32)
    return _sample(channels, rows, columns).reshape(*positions.shape[:-1], -1)


@kernel
def sample_warped(
    channels: np.ndarray, anchors: np.ndarray, weights: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """A flat texture (pixels × channels), sampled through a warp that is linear in `points` (n, 2).

    Each pixel lands on a weighted sum of k landmarks. `anchors` (k, pixels) says which they are, and
    `weights` (k, pixels) how much each counts.
    """
    point_rows = points[:, 0].astype(f32)
    point_columns = points[:, 1].astype(f32)
    rows = np.zeros(anchors.shape[1], f32)
    columns = np.zeros(anchors.shape[1], f32)
    if len(anchors) == 3:
        # The usual case, in one pass: a triangle's corners a, b, c and barycentric coordinates u, v, w.
        for i in range(len(rows)):
            a = anchors[0, i]
            b = anchors[1, i]
            c = anchors[2, i]
            u = weights[0, i]
            v = weights[1, i]
            w = weights[2, i]
            rows[i] = u * point_rows[a] + v * point_rows[b] + w * point_rows[c]
            columns[i] = u * point_columns[a] + v * point_columns[b] + w * point_columns[c]
        return _sample(channels, rows, columns)
    for k in range(len(anchors)):
        for i in range(len(rows)):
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
