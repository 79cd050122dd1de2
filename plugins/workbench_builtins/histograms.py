"""Histograms of gradient direction: the compiled kernels behind the default fitter and locator.

They are relatives of SIFT (Lowe, 2004) and HOG (Dalal and Triggs, 2005). Gradients are binned by
direction, pooled into cells of 2 × 2 pixels and smoothed, once for an image. A descriptor then reads the
cells around any position, whole or fractional. scikit-image's `hog` and `daisy` describe only a fixed
grid, and are too slow for a search.

Arrays are contiguous float32. The loops are flat, with unsigned indices, so that they vectorise.
"""

import numpy as np

from workbench.api import bilinear_cell, kernel, kernel_part

BINS = 8
"""Directions, 45° apart: bin 0 is a gradient down the rows, and bin 2 one across the columns."""

_CELL = 2  # pixels a side
_FIRST_CENTRE = 0.5  # cell i is centred on pixel 2i + 0.5
_GRID_STEP = 2  # cells between a descriptor's histograms, which is about the width that each gathers over
_TINY = 1e-12  # keeps a blank patch from dividing by zero
f32 = np.float32
u64 = np.uint64
_ROOT_2 = f32(np.sqrt(2))


@kernel_part
def _bin_row(grey: np.ndarray, columns: int, row: int, gradient: np.ndarray, out: np.ndarray) -> None:
    """Split each gradient of one row of the flat `grey` between its two nearest directions.

    `out` is flat (BINS, columns + 2): its first and last columns are padding, and are left alone. `gradient`
    (2 × columns,) is scratch.
    """
    width = u64(columns)
    above = u64(max(row - 1, 0) * columns)
    below = u64(min((row + 1) * columns, len(grey) - columns))
    here = u64(row * columns)
    for i in range(width):
        gradient[i] = grey[below + i] - grey[above + i]
    gradient[width] = 0
    gradient[2 * columns - 1] = 0
    for i in range(u64(max(columns - 2, 0))):
        gradient[width + i + u64(1)] = grey[here + i + u64(2)] - grey[here + i]

    # A vector is a sum of its nearest axis and its nearest diagonal, which needs no arctangent.
    zero = f32(0)
    for quarter in range(4):
        # Each pair of bins is the first pair, for a gradient that is turned back by so many right angles.
        first = width if quarter % 2 else u64(0)
        second = u64(0) if quarter % 2 else width
        first_sign = f32(1 if quarter < 2 else -1)
        second_sign = f32(1 if quarter == 0 or quarter == 3 else -1)
        axis = u64(2 * quarter * (columns + 2) + 1)
        diagonal = axis + width + u64(2)
        for i in range(width):
            along = first_sign * gradient[first + i]
            aside = second_sign * gradient[second + i]
            out[axis + i] = max(along - abs(aside), zero)
            out[diagonal + i] = max(min(along, aside), zero) * _ROOT_2


@kernel
def orientation_histograms(image: np.ndarray) -> np.ndarray:
    """Each pixel's gradient by direction (rows, columns, BINS), from grey (rows, columns, 1)."""
    rows, columns, _ = image.shape
    grey = image.reshape(-1)
    out = np.empty((rows, columns, BINS), f32)
    gradient = np.empty(2 * columns, f32)
    line = np.empty(BINS * (columns + 2), f32)
    for row in range(rows):
        _bin_row(grey, columns, row, gradient, line)
        for i in range(columns):
            for k in range(BINS):
                out[row, i, k] = line[k * (columns + 2) + i + 1]
    return out


@kernel
def pooled_histograms(image: np.ndarray) -> np.ndarray:
    """Cells (rows // 2, columns // 2, BINS) from grey (rows, columns, 1).

    Cell i is centred on pixel 2i + 0.5. It sums 4 × 4 pixels, weighted [1 3 3 1] each way.
    """
    rows, columns, _ = image.shape
    grey = image.reshape(-1)
    padded = columns + 2
    length = BINS * padded
    out = np.empty((rows // 2, columns // 2, BINS), f32)
    flat_out = out.reshape(-1)
    gradient = np.empty(2 * columns, f32)
    # A pair of image rows ends one row of cells and begins the next. No more is kept, to stay in the cache.
    upper = np.empty(length, f32)
    lower = np.empty(length, f32)
    begun = np.empty(length, f32)
    sums = np.empty(length, f32)
    for i in range(length):
        upper[i] = lower[i] = begun[i] = 0
    for row in range(-1, rows // 2):
        _bin_row(grey, columns, max(2 * row + 1, 0), gradient, upper)
        _bin_row(grey, columns, min(2 * row + 2, rows - 1), gradient, lower)
        for i in range(length):
            sums[i] = begun[i] + f32(3) * upper[i] + lower[i]
            begun[i] = upper[i] + f32(3) * lower[i]
        if row < 0:
            continue
        for i in range(length - 3):
            sums[i] = sums[i] + sums[i + 3] + f32(3) * (sums[i + 1] + sums[i + 2])
        first = row * (columns // 2) * BINS
        for i in range(columns // 2):
            for k in range(BINS):
                flat_out[u64(first + i * BINS + k)] = sums[u64(k * padded + 2 * i)]
    return out


def smooth(cells: np.ndarray) -> np.ndarray:
    """Blur (rows, columns, channels) with [1 2 1] / 4 along rows and columns. Edges repeat."""
    blurred = cells.copy()
    _smooth_in_place(blurred)
    return blurred


def smoothed_histograms(image: np.ndarray) -> np.ndarray:
    """Cells (rows // 2, columns // 2, BINS) of grey (rows, columns, 1), each gathered over about 4 pixels."""
    cells = pooled_histograms(image)
    _smooth_in_place(cells)
    return cells


@kernel
def _smooth_in_place(cells: np.ndarray) -> None:
    rows, columns, depth = cells.shape
    length = u64(columns * depth)
    step = u64(depth)
    flat = cells.reshape(-1)
    above = np.empty(columns * depth, f32)  # as that row was before it was blurred
    line = np.empty((columns + 2) * depth, f32)  # one row, with a cell of padding at each end
    for i in range(length if rows else u64(0)):
        above[i] = flat[i]
    for row in range(rows):
        here = u64(row) * length
        below = u64(min(row + 1, rows - 1)) * length
        for i in range(length):
            line[step + i] = above[i] + f32(2) * flat[here + i] + flat[below + i]
            above[i] = flat[here + i]
        for k in range(step):  # repeat the end cells into the padding
            line[k] = line[step + k]
            line[length + step + k] = line[length + k]
        for i in range(length):
            flat[here + i] = (line[i] + f32(2) * line[step + i] + line[step + step + i]) * f32(1 / 16)


@kernel
def describe(
    cells: np.ndarray,
    centres: np.ndarray,
    side: int,
    floor: float,
    weight: float,
    out: np.ndarray,
    column: int,
) -> None:
    """Write a descriptor for each of `centres` (count, 2), in pixels, into its row of `out`, from `column` on.

    It is a `side` × `side` grid of histograms, four pixels apart: side² × BINS values. Each is divided by
    the sum of them all, with `floor` added for each, and put under a square root, as in RootSIFT. That
    undoes contrast without magnifying the noise of a flat patch. Its length is then at most `weight`.
    """
    rows, columns, _ = cells.shape
    flat = cells.reshape(-1)
    length = side * side * BINS
    span = (side - 1) * _GRID_STEP  # in cells, from the grid's first histogram to its last
    half_span = span * _CELL // 2  # in pixels
    # The grid's corner is clamped to where the whole grid is inside the image.
    corner_rows = rows - span
    corner_columns = columns - span
    below = u64(columns * BINS)  # flat steps to the neighbouring cells
    right = u64(BINS)
    for n in range(len(centres)):
        top = f32((centres[n, 0] - _FIRST_CENTRE - half_span) / _CELL)
        left = f32((centres[n, 1] - _FIRST_CENTRE - half_span) / _CELL)
        corner, down, across = bilinear_cell(top, left, corner_rows, corner_columns)
        first_cell = corner // corner_columns * columns + corner % corner_columns
        # The histograms are whole cells apart, so all share the same four bilinear weights.
        up = f32(1) - down
        back = f32(1) - across
        top_left = up * back
        top_right = up * across
        low_left = down * back
        low_right = down * across
        descriptor = out[n, column : column + length]
        for i in range(side):
            for j in range(side):
                at = u64((first_cell + _GRID_STEP * (i * columns + j)) * BINS)
                to = u64((i * side + j) * BINS)
                for k in range(u64(BINS)):
                    upper = top_left * flat[at + k] + top_right * flat[at + right + k]
                    descriptor[to + k] = (
                        upper + low_left * flat[at + below + k] + low_right * flat[at + below + right + k]
                    )
        total = f32(floor * length + _TINY)
        for i in range(length):
            total += descriptor[i]
        for i in range(length):
            descriptor[i] = np.sqrt(abs(descriptor[i]) * (f32(weight * weight) / total))


@kernel
def describe_sites(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Descriptors (count, sites × BINS + 1) of a histogram at each of `places` (count, sites, 2), in pixels.

    A histogram is divided by its own sum plus the mean sum of its descriptor's, and put under a square
    root. The last value is always 1, for a regression's intercept.
    """
    count, sites, _ = places.shape
    rows, columns, _ = cells.shape
    flat = cells.reshape(-1)
    out = np.empty((count, sites * BINS + 1), f32)
    strengths = np.empty(sites, f32)
    right = u64(BINS)  # flat steps to the neighbouring cells
    below = u64(columns * BINS)
    for n in range(count):
        floor = f32(_TINY)
        for site in range(sites):
            row = f32((places[n, site, 0] - _FIRST_CENTRE) / _CELL)
            column = f32((places[n, site, 1] - _FIRST_CENTRE) / _CELL)
            cell, down, across = bilinear_cell(row, column, rows, columns)
            strength = f32(0)
            for k in range(BINS):
                at = u64(cell * BINS + k)
                upper = flat[at] + across * (flat[at + right] - flat[at])
                lower = flat[at + below] + across * (flat[at + below + right] - flat[at + below])
                value = abs(upper + down * (lower - upper))
                out[n, u64(site * BINS + k)] = value
                strength += value
            strengths[site] = strength
            floor += strength / f32(sites)
        for i in range(u64(sites * BINS)):
            out[n, i] = np.sqrt(out[n, i] / (strengths[i // right] + floor))
        out[n, sites * BINS] = 1
    return out


@kernel
def mean_strength(cells: np.ndarray) -> float:
    """The mean of every bin of every cell: the image's contrast, by which `describe`'s floor is scaled."""
    flat = cells.reshape(-1)
    total = f32(0)
    for i in range(len(flat)):
        total += flat[i]
    return float(total) / len(flat)
