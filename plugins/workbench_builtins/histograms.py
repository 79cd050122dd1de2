"""Histograms of gradient direction: the compiled kernels behind the default fitter and locator."""

import numpy as np

from workbench.api import bilinear_cell, kernel

BINS = 8
f32 = np.float32


@kernel
def _bin_row(image: np.ndarray, row: int, out: np.ndarray) -> None:
    """Split each gradient of one row between its two nearest directions; `out` is (BINS, columns + 2)."""
    rows, columns = image.shape
    above, here, below = image[max(row - 1, 0)], image[row], image[min(row + 1, rows - 1)]
    zero, root2 = f32(0), f32(np.sqrt(2))
    down, across = np.empty(columns, f32), np.zeros(columns, f32)
    for i in range(columns):
        down[i] = below[i] - above[i]
    for i in range(columns - 2):
        across[i + 1] = here[i + 2] - here[i]
    # A vector is a sum of its nearest axis and its nearest diagonal, which needs no arctangent.
    for half in range(2):
        sign = f32(1 - 2 * half)
        axis_down, axis_across = out[4 * half, 1:], out[4 * half + 2, 1:]
        rising, falling = out[4 * half + 1, 1:], out[4 * half + 3, 1:]
        for i in range(columns):
            axis_down[i] = max(sign * down[i] - abs(across[i]), zero)
        for i in range(columns):
            axis_across[i] = max(sign * across[i] - abs(down[i]), zero)
        for i in range(columns):
            rising[i] = max(min(sign * down[i], sign * across[i]), zero) * root2
        for i in range(columns):
            falling[i] = max(min(-sign * down[i], sign * across[i]), zero) * root2


@kernel
def orientation_histograms(image: np.ndarray) -> np.ndarray:
    """Each pixel's gradient by direction (rows, columns, BINS), from grey (rows, columns, 1)."""
    rows, columns, _ = image.shape
    out, line = np.empty((rows, columns, BINS), f32), np.zeros((BINS, columns + 2), f32)
    for row in range(rows):
        _bin_row(image.reshape(rows, columns), row, line)
        out[row] = line[:, 1:-1].T
    return out


@kernel
def pooled_histograms(image: np.ndarray) -> np.ndarray:
    """Histograms on a grid of half the resolution; cell i is centred on pixel 2i + 0.5."""
    rows, columns, _ = image.shape
    grey, width = image.reshape(rows, columns), columns // 2
    out = np.empty((rows // 2, width, BINS), f32)
    lines, summed = np.zeros((4, BINS, columns + 2), f32), np.empty((BINS, columns + 2), f32)
    flat, total = lines.reshape(4, -1), summed.reshape(-1)
    for row in range(-1, rows // 2):
        for line in (2 * row + 1, 2 * row + 2):
            _bin_row(grey, min(max(line, 0), rows - 1), lines[line % 4])
        if row < 0:
            continue
        a, b, c, d = (
            flat[(2 * row - 1) % 4],
            flat[2 * row % 4],
            flat[(2 * row + 1) % 4],
            flat[(2 * row + 2) % 4],
        )
        for i in range(len(total)):
            total[i] = a[i] + d[i] + f32(3) * (b[i] + c[i])
        for i in range(len(total) - 3):
            a[i] = total[i] + total[i + 3] + f32(3) * (total[i + 1] + total[i + 2])
        cells = out[row].reshape(-1)
        for i in range(width):
            for k in range(BINS):
                cells[np.uint64(i * BINS + k)] = a[np.uint64(k * (columns + 2) + 2 * i)]
        a[:] = 0
    return out


@kernel
def smooth(cells: np.ndarray) -> np.ndarray:
    """Blur (rows, columns, channels) with [1 2 1] / 4 along rows and columns."""
    rows, columns, depth = cells.shape
    flat, out = cells.reshape(rows, -1), np.empty((rows, columns * depth), f32)
    line = np.empty((columns + 2) * depth, f32)
    left, middle, right = line, line[depth:], line[2 * depth :]
    for row in range(rows):
        above, here, below, target = flat[max(row - 1, 0)], flat[row], flat[min(row + 1, rows - 1)], out[row]
        for i in range(columns * depth):
            middle[i] = above[i] + f32(2) * here[i] + below[i]
        for k in range(depth):
            left[k], middle[columns * depth + k] = middle[k], left[columns * depth + k]
        for i in range(columns * depth):
            target[i] = (left[i] + f32(2) * middle[i] + right[i]) * f32(1 / 16)
    return out.reshape(rows, columns, depth)


def smoothed_histograms(image: np.ndarray) -> np.ndarray:
    """Pooled histograms, each gathered over about four pixels."""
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
    """Write a descriptor for each centre (in pixels) into a row of `out`, from `column` on.

    It is a `side` × `side` grid of histograms, four pixels apart, divided by their mean plus `floor`
    and under a square root. That undoes contrast without magnifying the noise of a flat patch.
    """
    rows, columns, _ = cells.shape
    flat, reach, length = cells.reshape(-1), (side - 1) * 2, side * side * BINS
    below, right = np.uint64(columns * BINS), np.uint64(BINS)
    for n in range(len(centres)):
        top, left = f32((centres[n, 0] - 0.5 - reach) / 2), f32((centres[n, 1] - 0.5 - reach) / 2)
        at, down, across = bilinear_cell(top, left, rows - reach, columns - reach)
        up, back = f32(1) - down, f32(1) - across
        w00, w01, w10, w11 = up * back, up * across, down * back, down * across
        first, target = (
            at // (columns - reach) * columns + at % (columns - reach),
            out[n, column : column + length],
        )
        for i in range(side):
            for j in range(side):
                a, o = np.uint64((first + 2 * (i * columns + j)) * BINS), np.uint64((i * side + j) * BINS)
                for k in range(right):
                    upper = w00 * flat[a + k] + w01 * flat[a + right + k]
                    target[o + k] = upper + w10 * flat[a + below + k] + w11 * flat[a + below + right + k]
        total = f32(floor * length + 1e-12)
        for i in range(length):
            total += target[i]
        for i in range(length):
            target[i] = np.sqrt(abs(target[i]) * (f32(weight**2) / total))


@kernel
def describe_sites(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A descriptor for each set of `places` (count, sites, 2): a histogram at each, and a final 1."""
    count, sites, _ = places.shape
    out, strengths = np.ones((count, sites * BINS + 1), f32), np.zeros(sites, f32)
    flat, below = cells.reshape(-1, BINS), cells.shape[1]
    for n in range(count):
        histograms = out[n, :-1].reshape(sites, BINS)
        for site in range(sites):
            row, column = f32((places[n, site, 0] - 0.5) / 2), f32((places[n, site, 1] - 0.5) / 2)
            at, down, across = bilinear_cell(row, column, cells.shape[0], below)
            strengths[site] = 0
            for k in range(BINS):
                upper = flat[at, k] + across * (flat[at + 1, k] - flat[at, k])
                lower = flat[at + below, k] + across * (flat[at + below + 1, k] - flat[at + below, k])
                histograms[site, k] = abs(upper + down * (lower - upper))
                strengths[site] += histograms[site, k]
        floor = f32(strengths.mean() + 1e-12)
        for site in range(sites):
            for k in range(BINS):
                histograms[site, k] = np.sqrt(histograms[site, k] / (strengths[site] + floor))
    return out


@kernel
def mean_strength(cells: np.ndarray) -> float:
    flat, total = cells.reshape(-1), f32(0)
    for i in range(len(flat)):
        total += flat[i]
    return float(total) / len(flat)
