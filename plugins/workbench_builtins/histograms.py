"""Histograms of gradient direction: the compiled kernels behind the default fitter and locator.

They are relatives of SIFT (Lowe, 2004) and HOG (Dalal and Triggs, 2005). Gradients are binned by
direction, pooled into cells of 2 × 2 pixels and smoothed, once for an image. A descriptor then reads the
cells around any position, whole or fractional. scikit-image's `hog` and `daisy` describe only a fixed
grid, and are too slow for a search.

Arrays are contiguous float32. The loops are flat, with unsigned indices, so that they vectorise.
"""

import numpy as np

from workbench.api import bilinear_cell, kernel

BINS = 8
"""Directions, 45° apart: bin 0 is a gradient down the rows, and bin 2 one across the columns."""

_CELL = 2  # pixels a side
_FIRST_CENTRE = 0.5  # cell i is centred on pixel 2i + 0.5
_GRID_STEP = 2  # cells between a descriptor's histograms, which is about the width that each gathers over
_TINY = 1e-12  # keeps a blank patch from dividing by zero
f32 = np.float32
u64 = np.uint64


@kernel
def _bin_row(image: np.ndarray, row: int, out: np.ndarray) -> None:
    """Split each gradient of one row of `image` (rows, columns) between its two nearest directions.

    `out` is (BINS, columns + 2): its first and last columns are padding, and are left alone.
    """
    rows, columns = image.shape
    above = max(row - 1, 0)
    below = min(row + 1, rows - 1)
    down = np.empty(columns, f32)
    across = np.zeros(columns, f32)
    for i in range(columns):
        down[i] = image[below, i] - image[above, i]
    for i in range(columns - 2):
        across[i + 1] = image[row, i + 2] - image[row, i]

    # A vector is a sum of its nearest axis and its nearest diagonal, which needs no arctangent.
    zero = f32(0)
    root2 = f32(np.sqrt(2))
    for half in range(2):  # the last four directions are the opposites of the first four
        sign = f32(1 - 2 * half)  # 1, then -1
        axis_down = 4 * half
        diagonal = axis_down + 1
        axis_across = axis_down + 2
        antidiagonal = axis_down + 3
        for i in range(columns):
            out[axis_down, i + 1] = max(sign * down[i] - abs(across[i]), zero)
        for i in range(columns):
            out[axis_across, i + 1] = max(sign * across[i] - abs(down[i]), zero)
        for i in range(columns):
            out[diagonal, i + 1] = max(min(sign * down[i], sign * across[i]), zero) * root2
        for i in range(columns):
            out[antidiagonal, i + 1] = max(min(-sign * down[i], sign * across[i]), zero) * root2


@kernel
def orientation_histograms(image: np.ndarray) -> np.ndarray:
    """Each pixel's gradient by direction (rows, columns, BINS), from grey (rows, columns, 1)."""
    rows, columns, _ = image.shape
    grey = image.reshape(rows, columns)
    out = np.empty((rows, columns, BINS), f32)
    line = np.zeros((BINS, columns + 2), f32)
    for row in range(rows):
        _bin_row(grey, row, line)
        out[row] = line[:, 1:-1].T
    return out


@kernel
def pooled_histograms(image: np.ndarray) -> np.ndarray:
    """Cells (rows // 2, columns // 2, BINS) from grey (rows, columns, 1).

    Cell i is centred on pixel 2i + 0.5. It sums 4 × 4 pixels, weighted [1 3 3 1] each way.
    """
    rows, columns, _ = image.shape
    grey = image.reshape(rows, columns)
    padded = columns + 2
    out = np.empty((rows // 2, columns // 2, BINS), f32)
    # Only four binned rows are kept, image row r in slot r % 4, so that the work stays in the cache.
    ring = np.zeros((4, BINS, padded), f32)
    flat_ring = ring.reshape(4, -1)
    column_sums = np.empty(BINS * padded, f32)
    for row in range(-1, rows // 2):
        for image_row in (2 * row + 1, 2 * row + 2):
            _bin_row(grey, min(max(image_row, 0), rows - 1), ring[image_row % 4])
        if row < 0:  # this round only fills the ring
            continue
        first = flat_ring[(2 * row - 1) % 4]
        second = flat_ring[2 * row % 4]
        third = flat_ring[(2 * row + 1) % 4]
        fourth = flat_ring[(2 * row + 2) % 4]
        for i in range(len(column_sums)):
            column_sums[i] = first[i] + fourth[i] + f32(3) * (second[i] + third[i])

        sums = first  # the oldest row is done with, so its slot serves as scratch
        for i in range(len(column_sums) - 3):
            sums[i] = column_sums[i] + column_sums[i + 3] + f32(3) * (column_sums[i + 1] + column_sums[i + 2])
        cells = out[row].reshape(-1)
        for i in range(columns // 2):
            for k in range(BINS):
                cells[u64(i * BINS + k)] = sums[u64(k * padded + 2 * i)]
        sums[:] = 0  # the slot's padding must be zero again
    return out


@kernel
def smooth(cells: np.ndarray) -> np.ndarray:
    """Blur (rows, columns, channels) with [1 2 1] / 4 along rows and columns. Edges repeat."""
    rows, columns, depth = cells.shape
    length = columns * depth
    flat = cells.reshape(rows, -1)
    out = np.empty((rows, length), f32)
    # Three views, a cell apart, of one row with a cell of padding at each end.
    line = np.empty(length + 2 * depth, f32)
    left = line
    middle = line[depth:]
    right = line[2 * depth :]
    for row in range(rows):
        above = flat[max(row - 1, 0)]
        here = flat[row]
        below = flat[min(row + 1, rows - 1)]
        target = out[row]
        for i in range(length):
            middle[i] = above[i] + f32(2) * here[i] + below[i]
        for k in range(depth):  # repeat the end cells into the padding
            left[k] = middle[k]
            middle[length + k] = left[length + k]
        for i in range(length):
            target[i] = (left[i] + f32(2) * middle[i] + right[i]) * f32(1 / 16)
    return out.reshape(rows, columns, depth)


def smoothed_histograms(image: np.ndarray) -> np.ndarray:
    """Cells (rows // 2, columns // 2, BINS) of grey (rows, columns, 1), each gathered over about 4 pixels."""
    return smooth(pooled_histograms(image))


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
            descriptor[i] = np.sqrt(abs(descriptor[i]) * (f32(weight**2) / total))


@kernel
def describe_sites(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Descriptors (count, sites × BINS + 1) of a histogram at each of `places` (count, sites, 2), in pixels.

    A histogram is divided by its own sum plus the mean sum of its descriptor's, and put under a square
    root. The last value is always 1, for a regression's intercept.
    """
    count, sites, _ = places.shape
    rows, columns, _ = cells.shape
    flat = cells.reshape(-1, BINS)
    out = np.ones((count, sites * BINS + 1), f32)
    strengths = np.zeros(sites, f32)
    for n in range(count):
        histograms = out[n, :-1].reshape(sites, BINS)
        for site in range(sites):
            row = f32((places[n, site, 0] - _FIRST_CENTRE) / _CELL)
            column = f32((places[n, site, 1] - _FIRST_CENTRE) / _CELL)
            at, down, across = bilinear_cell(row, column, rows, columns)
            below = at + columns
            strengths[site] = 0
            for k in range(BINS):
                upper = flat[at, k] + across * (flat[at + 1, k] - flat[at, k])
                lower = flat[below, k] + across * (flat[below + 1, k] - flat[below, k])
                histograms[site, k] = abs(upper + down * (lower - upper))
                strengths[site] += histograms[site, k]
        floor = f32(strengths.mean() + _TINY)
        for site in range(sites):
            for k in range(BINS):
                histograms[site, k] = np.sqrt(histograms[site, k] / (strengths[site] + floor))
    return out


@kernel
def mean_strength(cells: np.ndarray) -> float:
    """The mean of every bin of every cell: the image's contrast, by which `describe`'s floor is scaled."""
    flat = cells.reshape(-1)
    total = f32(0)
    for i in range(len(flat)):
        total += flat[i]
    return float(total) / len(flat)
