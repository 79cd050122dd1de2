"""Closed outlines and the regions of pixels inside them. Points are (row, column)."""

import numpy as np

from workbench.geometry.polylines import resample, signed_area

OVERLAP_GRID = 512  # pixels a side on which two outlines are compared; that fixes Dice to about 0.001
STARTS = 256  # places round an outline that are tried as its start
# An outline is taken to be turned only if that leaves under this share of the squared misfit that it has upright.
# A round outline fits about as well at any turn, and with a higher share its start would be chosen by chance.
TURNED_MISFIT = 0.25


def filled(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A mask of `size` with the pixels whose centres lie inside an outline (n, 2).

    It counts crossings along each row, since scikit-image tests every pixel against every side.
    """
    ends = np.roll(outline, -1, axis=0)
    rows = np.arange(size[0])[:, None]
    row, side = np.nonzero((outline[:, 0] <= rows) != (ends[:, 0] <= rows))
    steps = (ends - outline)[side]
    columns = outline[side, 1] + (row - outline[side, 0]) * steps[:, 1] / steps[:, 0]
    crossings = np.zeros((size[0], size[1] + 1), bool)
    np.logical_xor.at(crossings, (row, np.ceil(columns).clip(0, size[1]).astype(np.intp)), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Twice the area that two outlines share, over the sum of their areas. NaN if either has a gap."""
    both = np.vstack([first, second])
    if not np.isfinite(both).all() or not np.ptp(both, axis=0).all():
        return np.nan
    # Stretching either axis changes no ratio of areas.
    zoom = (OVERLAP_GRID - 1) / np.ptp(both, axis=0)
    one, other = (filled((each - both.min(axis=0)) * zoom, (OVERLAP_GRID,) * 2) for each in (first, second))
    total = int(np.count_nonzero(one) + np.count_nonzero(other))
    return 2 * int(np.count_nonzero(one & other)) / max(total, 1)


def outline_of(region: np.ndarray) -> tuple[np.ndarray, int]:
    """The outer boundary (m, 2) of a mask's largest piece, from its top, and the number of pieces."""
    from scipy.ndimage import binary_fill_holes
    from skimage.measure import find_contours

    rows = np.flatnonzero(region.any(axis=1))
    columns = np.flatnonzero(region.any(axis=0))
    box = np.pad(region[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    pieces = find_contours(binary_fill_holes(box), 0.5, fully_connected="high")
    outline = (
        max(pieces, key=lambda piece: abs(signed_area(piece)))[:-1] + np.array([rows[0], columns[0]]) - 1
    )
    top = np.flatnonzero(outline[:, 0] == outline[:, 0].min())
    return np.roll(outline, -top[outline[top, 1].argsort()[len(top) // 2]], axis=0), len(pieces)


def started_like(outline: np.ndarray, like: np.ndarray) -> np.ndarray:
    """An outline as a dense line that runs the same way round as `like`, from the place that matches its start."""
    if (signed_area(outline) < 0) != (signed_area(like) < 0):
        outline = outline[::-1]
    count = max(STARTS, len(outline))
    dense = resample(outline, count, closed=True)
    spectra = []
    for points in (dense, resample(like, count, closed=True)):
        centred = (points - points.mean(axis=0)) @ (1, 1j)
        spectra.append(np.fft.fft(centred / np.linalg.norm(centred)))
    overlaps = np.fft.ifft(spectra[0] * spectra[1].conj())  # for each start
    turned = 1 - np.abs(overlaps).max() < TURNED_MISFIT * (1 - overlaps.real.max())
    return np.roll(dense, -int((np.abs(overlaps) if turned else overlaps.real).argmax()), axis=0)
