"""The reference frame: the mean shape on a pixel grid, where textures are free of shape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.ndimage import distance_transform_edt
from scipy.spatial import Delaunay, KDTree

from workbench.geometry.pose import as_complex
from workbench.geometry.sampling import kernel, sample_points, sample_warped

MARGIN = 0.25  # of the object's size, on each side: how far a search can move within one level


@dataclass(frozen=True)
class Frame:
    """The pixels inside the mean shape's mesh, and perhaps a rim around it, each a weighted sum of landmarks."""

    landmarks: np.ndarray  # (n, 2): the mean shape, in this frame's pixels
    triangles: np.ndarray
    mask: np.ndarray  # (rows, columns), true inside the mesh and its rim
    anchors: np.ndarray  # (k, pixels): the landmarks that move each pixel
    weights: np.ndarray  # (k, pixels)

    @classmethod
    def build(
        cls,
        mean_shape: np.ndarray,
        size: float,
        warp: Callable[[Delaunay, np.ndarray], sparse.sparray | np.ndarray],
        rim: float = 0,
    ) -> Self:
        """The frame in which a mean shape of size 1 is `size` pixels across, with a `rim` so many pixels wide."""
        border = MARGIN * size + 2
        landmarks = (mean_shape - mean_shape.min(axis=0)) * size + border
        rows, columns = np.ceil(landmarks.max(axis=0) + border).astype(int)
        mesh = Delaunay(landmarks)
        mask = mesh.find_simplex(np.indices((rows, columns)).transpose(1, 2, 0)) >= 0
        # A thin mesh can slip between pixel centres; if it has too few, the landmarks' own pixels are added.
        mask[tuple(np.round(landmarks).astype(int).T)] |= mask.sum() < 4 * len(landmarks)
        matrix = warp(mesh, np.argwhere(mask).astype(np.float64))
        matrix = sparse.csr_array(matrix)
        if matrix.shape != (mask.sum(), len(landmarks)) or not np.allclose(matrix.sum(axis=1), 1, atol=1e-4):
            raise ValueError("weights must be (pixels, landmarks), and each row must sum to 1")
        if rim:
            mask, matrix = _with_rim(landmarks, mask, matrix, rim)
        counts = np.diff(matrix.indptr)
        used = np.arange(counts.max()) < counts[:, None]
        anchors = np.zeros(used.shape, np.uint16)
        weights = np.zeros(used.shape, np.float32)
        anchors[used] = matrix.indices
        weights[used] = matrix.data
        return cls(landmarks, mesh.simplices, mask, anchors.T.copy(), weights.T.copy())

    @cached_property
    def jacobian(self) -> sparse.csr_array:
        """(pixels, n): warped pixels are `jacobian @ points`, so it is also their derivative."""
        pixels = np.broadcast_to(np.arange(self.anchors.shape[1]), self.anchors.shape)
        shape = (self.anchors.shape[1], len(self.landmarks))
        return sparse.csr_array((self.weights.ravel(), (pixels.ravel(), self.anchors.ravel())), shape=shape)

    @cached_property
    def in_rim(self) -> np.ndarray:
        """Which pixels (pixels,) lie outside the mesh."""
        return Delaunay(self.landmarks).find_simplex(np.argwhere(self.mask)) < 0

    @cached_property
    def has_rim(self) -> bool:
        """Whether it also models pixels around the mesh."""
        return bool(self.in_rim.any())

    @cached_property
    def slopes(self) -> np.ndarray:
        """(n, 2, n): `slopes @ points` is the warp's derivative by row and by column at each landmark."""
        pixels = np.argwhere(self.mask)
        count = min(len(pixels), max(12, len(pixels) // len(self.landmarks) // 2))
        # Where the pixels near a landmark lie on one line, the whole shape's affine map stands in.
        whole = np.linalg.pinv(self.landmarks - self.landmarks.mean(axis=0))
        slopes = []
        for near in KDTree(pixels).query(self.landmarks, count)[1]:
            offsets = pixels[near] - pixels[near].mean(axis=0)
            local = offsets.T @ self.jacobian[near] + 0.1 * whole
            slopes.append(np.linalg.solve(offsets.T @ offsets + 0.1 * np.eye(2), local))
        return np.array(slopes)

    @cached_property
    def _nearest(self) -> np.ndarray:
        """For each place on the grid, the index of the nearest pixel inside the mesh."""
        return _nearest_pixels(self.mask)

    def edges(self) -> np.ndarray:
        """Index pairs (edges, 2) of the mesh."""
        return np.unique(np.sort(self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)

    def sample(self, channels: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The texture (pixels × channels,) under `points`, warped into this frame."""
        if points.shape != self.landmarks.shape:
            raise ValueError(f"a texture is sampled under {self.landmarks.shape} points, not {points.shape}")
        return sample_warped(channels, self.anchors, self.weights, points)

    def picture(self, texture: np.ndarray) -> np.ndarray:
        """A texture on the grid (rows, columns, channels), where each pixel outside the mesh repeats the nearest inside."""
        return texture.reshape(self.anchors.shape[1], -1)[self._nearest]

    def steepest_descent(self, texture: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """How a texture changes (modes, pixels × channels) under pixel `motions` (modes, pixels, 2)."""
        down, across = (slope[self.mask] for slope in np.gradient(self.picture(texture), axis=(0, 1)))
        return self.changes(down, across, motions)

    def changes(self, down: np.ndarray, across: np.ndarray, motions: np.ndarray) -> np.ndarray:
        """As `steepest_descent`, from a texture's gradient `down` and `across`, each (pixels, channels)."""
        return (motions[..., :1] * down + motions[..., 1:] * across).reshape(len(motions), -1)

    def motions(self, basis: np.ndarray) -> np.ndarray:
        """How each pixel moves (modes, pixels, 2) along each row of a shape basis (modes, 2n)."""
        return np.array([self.jacobian @ mode.reshape(-1, 2) for mode in basis], dtype=np.float32)

    def render(self, texture: np.ndarray, points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """A texture drawn on `points` in a new image (rows, columns, channels), NaN outside the mesh."""
        picture = self.picture(texture.astype(np.float32))
        sources = np.full((*shape, 2), np.nan, np.float32)
        _fill_triangles(points[self.triangles], self.landmarks[self.triangles], sources)
        drawn = sample_points(picture, sources)
        drawn[np.isnan(sources[..., 0])] = np.nan
        return drawn


def _nearest_pixels(mask: np.ndarray) -> np.ndarray:
    """For each place (rows, columns), the index among a mask's pixels of the nearest one."""
    indices = np.cumsum(mask).reshape(mask.shape) - 1
    return indices[tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))]


def _with_rim(
    landmarks: np.ndarray, mask: np.ndarray, weights: sparse.csr_array, width: float
) -> tuple[np.ndarray, sparse.csr_array]:
    """A wider mask, and its pixels' weights (pixels, n).

    A pixel of the rim follows the nearest one inside. Its offset from there turns and stretches with a large
    triangle of landmarks, since the mesh's own outer triangles may be slivers.
    """
    first = np.linalg.norm(landmarks - landmarks.mean(axis=0), axis=1).argmax()
    sides = as_complex(landmarks - landmarks[first])
    second = np.abs(sides).argmax()
    heights = np.abs((sides / sides[second]).imag * sides[second])
    corners = [first, second, heights.argmax()]
    offset_weights = np.zeros((2, len(landmarks)))
    offset_weights[:, corners] = np.linalg.inv(np.column_stack([landmarks[corners], np.ones(3)]))[:2]

    # Beside a thin shape, a wider rim would magnify every wobble.
    wider = distance_transform_edt(~mask) <= min(width, heights.max())
    nearest = _nearest_pixels(mask)[wider]
    offsets = np.argwhere(wider) - np.argwhere(mask)[nearest]
    return wider, weights[nearest] + sparse.csr_array(offsets) @ sparse.csr_array(offset_weights)


@kernel
def _fill_triangles(corners: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Interpolate `values` (count, 3, 2) over the pixels of each triangle of `corners` (count, 3, 2)."""
    for t in range(len(corners)):
        r0, c0 = corners[t, 0]
        r1, c1 = corners[t, 1]
        r2, c2 = corners[t, 2]
        area = (r1 - r0) * (c2 - c0) - (r2 - r0) * (c1 - c0)
        for row in range(max(int(min(r0, r1, r2)), 0), min(int(max(r0, r1, r2)) + 1, out.shape[0])):
            for column in range(max(int(min(c0, c1, c2)), 0), min(int(max(c0, c1, c2)) + 1, out.shape[1])):
                u = ((row - r0) * (c2 - c0) - (column - c0) * (r2 - r0)) / area
                v = ((column - c0) * (r1 - r0) - (row - r0) * (c1 - c0)) / area
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                    for axis in range(2):
                        out[row, column, axis] = (
                            (1 - u - v) * values[t, 0, axis] + u * values[t, 1, axis] + v * values[t, 2, axis]
                        )
