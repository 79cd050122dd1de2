"""Compiled float32 kernels that read images. They are serial and free the GIL, so threads scale."""

import numba
import numpy as np

from workbench.errors import WorkbenchError

kernel = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"}
)
"""Decorator that compiles a function as these kernels are, and caches it on disk."""

_MAX_TAPS = 4  # a side of each averaged block, so that cost follows the crop and not the photograph
_FULL_SCALE = {np.dtype(np.uint8): 255, np.dtype(np.uint16): 65535, np.dtype(np.float32): 1}
f32 = np.float32
u64 = np.uint64  # an unsigned index needs no check for wrapping, so its loop vectorises

GREY, COLOUR = np.array([[0.299, 0.587, 0.114]], f32), np.eye(3, dtype=f32)
"""Mixes for `crop`: how much red, green and blue each channel takes."""


def as_image(pixels: np.ndarray) -> np.ndarray:
    """Any 2-D or RGB array in the one form that the kernels read: (rows, columns, channels), read-only."""
    image = np.asarray(pixels)
    if image.ndim == 2:
        image = image[:, :, None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size or image.dtype.kind not in "buif":
        raise WorkbenchError(
            f"An image must be (rows, columns) or (rows, columns, 3), not {np.shape(pixels)}."
        )
    image = np.ascontiguousarray(image, image.dtype if image.dtype in _FULL_SCALE else f32).view()
    image.flags.writeable = False
    return image


def shrink(
    image: np.ndarray, corner: np.ndarray, blocks: np.ndarray, factor: int, mix: np.ndarray
) -> np.ndarray:
    """Channels averaged over (rows, columns) `blocks` of `factor` pixels a side, from `corner`."""
    if mix.shape[1:] != (3,):
        raise ValueError("a mix has a red, a green and a blue weight for each channel")
    out = np.zeros((blocks[0], blocks[1], len(mix)), f32)
    _shrink(image, corner[0], corner[1], factor, mix, 1 / _FULL_SCALE[image.dtype], out)
    return out


def crop(image: np.ndarray, pose: np.ndarray, shape: tuple[int, int], mix: np.ndarray = GREY) -> np.ndarray:
    """Resample an `as_image` array without aliasing; `pose` takes the crop's pixels to the image's.

    Returns a channel for each row of `mix`, of intensities from 0 to 1. Edges repeat beyond the image.
    """
    factor, corner, blocks, inner = _covering_blocks(pose, shape[0], shape[1], image.shape[0], image.shape[1])
    out = np.empty((*shape, len(mix)), f32)
    _resample(shrink(image, corner, blocks, factor, mix), inner, out)
    return out


@kernel
def _covering_blocks(
    pose: np.ndarray, rows: int, columns: int, height: int, width: int
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The blocks of the image under a crop, and the pose from the crop to those blocks."""
    scale = np.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))
    factor = int(min(scale + 0.4, 1e6)) if scale > 1 else 1
    corner, blocks, inner = np.empty(2, np.int64), np.empty(2, np.int64), np.empty((2, 3), f32)
    for axis in range(2):
        last = ((height, width)[axis] - 1) // factor
        down, across = pose[axis, 0] * rows, pose[axis, 1] * columns
        low = (pose[axis, 2] + min(down, 0) + min(across, 0)) / factor - 1
        high = (pose[axis, 2] + max(down, 0) + max(across, 0)) / factor + 1
        first = int(min(low, last)) if low > 0 else 0
        corner[axis], blocks[axis] = (
            first * factor,
            max(int(min(high, last)) - first + 1, 2) if high > 0 else 2,
        )
        inner[axis, 0], inner[axis, 1] = pose[axis, 0] / factor, pose[axis, 1] / factor
        inner[axis, 2] = (pose[axis, 2] - corner[axis] - (factor - 1) / 2) / factor
    return factor, corner, blocks, inner


@kernel
def _shrink(
    image: np.ndarray, top: int, left: int, factor: int, mix: np.ndarray, gain: float, out: np.ndarray
) -> None:
    height, width, depth = image.shape
    rows, columns, channels = out.shape
    taps, span = min(factor, _MAX_TAPS), min(columns * factor, width - left)
    offsets = (2 * np.arange(taps) + 1) * factor // (2 * taps)
    sums, line = np.empty(span * depth, f32), np.empty(columns * factor, f32)
    flat, weights = image.reshape(-1), mix * f32(gain / taps**2)
    for row in range(rows):
        for tap in range(taps):
            first = u64((min(top + row * factor + offsets[tap], height - 1) * width + left) * depth)
            for i in range(u64(len(sums))):
                sums[i] = f32(flat[first + i]) + (sums[i] if tap else f32(0))
        for channel in range(channels):
            _mix_line(sums, depth, weights[channel, 0], weights[channel, 1], weights[channel, 2], line)
            _pool_line(line, offsets, factor, out.reshape(-1), row * columns * channels + channel, channels)


@numba.njit(inline="always")
def _mix_line(pixels: np.ndarray, depth: int, red: f32, green: f32, blue: f32, out: np.ndarray) -> None:
    """Mix a line's channels, leaving out alpha and NaN, and repeat its end to fill `out`."""
    count = len(pixels) // depth
    # The common depths have loops of their own, since a fixed stride vectorises.
    if depth == 1:
        for i in range(count):
            out[i] = (red + green + blue) * pixels[i]
    elif depth == 3:
        for i in range(count):
            out[i] = red * pixels[u64(3 * i)] + green * pixels[u64(3 * i + 1)] + blue * pixels[u64(3 * i + 2)]
    else:
        for i in range(count):
            at, step = depth * i, depth // 4
            out[i] = red * pixels[at] + green * pixels[at + step] + blue * pixels[at + 2 * step]
    for i in range(count):
        out[i] = out[i] if abs(out[i]) < f32(np.inf) else f32(0)
    for i in range(count, len(out)):
        out[i] = out[count - 1]


@numba.njit(inline="always")
def _pool_line(
    line: np.ndarray, offsets: np.ndarray, factor: int, out: np.ndarray, first: int, stride: int
) -> None:
    if factor == stride == 1:
        for i in range(len(line)):
            out[u64(first + i)] = line[i]
    elif factor == 2 and stride == 1:
        for i in range(len(line) // 2):
            out[u64(first + i)] = line[u64(2 * i)] + line[u64(2 * i + 1)]
    else:
        for offset in offsets:
            for i in range(len(line) // factor):
                out[u64(first + i * stride)] += line[u64(i * factor + offset)]


@numba.njit(inline="always")
def bilinear_cell(row: np.float32, column: np.float32, height: int, width: int) -> tuple[int, f32, f32]:
    """The flat index of the pixel above and left of a position, and the fractions past it."""
    # Written so that NaN, too, lands inside the image.
    row = min(row, f32(height - 1)) if row > 0 else f32(0)
    column = min(column, f32(width - 1)) if column > 0 else f32(0)
    top, left = min(np.int32(row), np.int32(height - 2)), min(np.int32(column), np.int32(width - 2))
    return int(top * np.int32(width) + left), row - f32(top), column - f32(left)


@numba.njit(inline="always")
def _interpolate(
    image: np.ndarray, cells: np.ndarray, downs: np.ndarray, acrosses: np.ndarray, out: np.ndarray
) -> None:
    flat, channels = image.reshape(-1), u64(image.shape[2])
    below = u64(image.shape[1]) * channels
    for channel in range(channels):
        for i in range(u64(len(cells))):
            at = u64(cells[i]) * channels + channel
            upper = flat[at] + acrosses[i] * (flat[at + channels] - flat[at])
            lower = flat[at + below] + acrosses[i] * (flat[at + below + channels] - flat[at + below])
            out[i * channels + channel] = upper + downs[i] * (lower - upper)


@kernel
def _resample(image: np.ndarray, pose: np.ndarray, out: np.ndarray) -> None:
    rows, columns, _ = out.shape
    cells, downs, acrosses = np.empty(columns, np.int32), np.empty(columns, f32), np.empty(columns, f32)
    (a, b, c), (d, e, f) = pose[0], pose[1]
    for row in range(rows):
        # Positions first and pixels second, so that the first loop vectorises.
        for i in range(columns):
            cells[i], downs[i], acrosses[i] = bilinear_cell(
                a * f32(row) + b * f32(i) + c, d * f32(row) + e * f32(i) + f, image.shape[0], image.shape[1]
            )
        _interpolate(image, cells, downs, acrosses, out[row].reshape(-1))


@kernel
def _sample(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    count = len(rows)
    cells, downs, acrosses = np.empty(count, np.int32), np.empty(count, f32), np.empty(count, f32)
    for i in range(count):
        cells[i], downs[i], acrosses[i] = bilinear_cell(rows[i], columns[i], image.shape[0], image.shape[1])
    out = np.empty(count * image.shape[2], f32)
    _interpolate(image, cells, downs, acrosses, out)
    return out


def sample_points(channels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Bilinear samples (..., channels) of a float32 image (rows, columns, channels) at (..., 2)."""
    if min(channels.shape[:2]) < 2:
        raise ValueError("an image to sample needs two rows and two columns")
    rows, columns = np.ascontiguousarray(positions.reshape(-1, 2).T, f32)
    return _sample(channels, rows, columns).reshape(*positions.shape[:-1], -1)


@kernel
def sample_warped(
    channels: np.ndarray, anchors: np.ndarray, weights: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Samples, flattened, at the weighted sums of `points`; `anchors` and `weights` are (k, pixels)."""
    point_rows, point_columns = points[:, 0].astype(f32), points[:, 1].astype(f32)
    rows, columns = np.zeros(anchors.shape[1], f32), np.zeros(anchors.shape[1], f32)
    if len(anchors) == 3:  # triangles, in one pass
        for i in range(len(rows)):
            a, b, c, u, v, w = (
                anchors[0, i],
                anchors[1, i],
                anchors[2, i],
                weights[0, i],
                weights[1, i],
                weights[2, i],
            )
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
    """Undo gain and offset in place, leaving zero mean and unit variance. Returns the two."""
    offset, squares = f32(0), f32(0)
    first = texture[0]
    for i in range(len(texture)):
        offset += texture[i] - first
    offset = first + offset / f32(len(texture))
    for i in range(len(texture)):
        squares += (texture[i] - offset) ** 2
    gain = f32(np.sqrt(squares / len(texture)))
    factor = f32(1) / gain if gain > 1e-5 * abs(offset) else f32(0)
    for i in range(len(texture)):
        texture[i] = (texture[i] - offset) * factor
    return float(gain), float(offset)
