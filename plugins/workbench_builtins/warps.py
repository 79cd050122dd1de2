"""Warps that are linear in the landmarks.

Each gives its weights once, when a frame is built, so that a step of a search is only a weighted sum.
scikit-image's transforms give the same warps, but must be estimated afresh for every set of landmarks.
"""

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

from workbench.api import Warp


class PiecewiseAffine(Warp):
    """Each pixel follows the three corners of its triangle."""

    name = "piecewise-affine"

    def weights(self, mesh: Delaunay, pixels: np.ndarray) -> sparse.csr_array:
        """The barycentric coordinates (pixels, landmarks) of pixels (count, 2): three to a row."""
        triangles = mesh.find_simplex(pixels)
        corners = mesh.simplices[triangles]
        # scipy keeps, for each triangle, a matrix and an origin that give the first two coordinates.
        matrices = mesh.transform[triangles, :2]
        origins = mesh.transform[triangles, 2]
        first_two = np.einsum("pij,pj->pi", matrices, pixels - origins)
        barycentric = np.column_stack([first_two, 1 - first_two.sum(axis=1)])

        # A pixel outside the mesh follows its nearest landmark.
        outside = triangles < 0
        _, nearest = KDTree(mesh.points).query(pixels[outside])
        corners[outside] = nearest[:, None]
        barycentric[outside] = (1, 0, 0)

        rows = np.repeat(np.arange(len(pixels)), 3)
        shape = (len(pixels), mesh.npoints)
        return sparse.csr_array((barycentric.ravel(), (rows, corners.ravel())), shape=shape)


class ThinPlateSpline(Warp):
    """Each pixel follows all landmarks, with the least bending. Smoother and slower."""

    name = "thin-plate-spline"
    smoothing: float = Field(
        1e-6, ge=1e-9, le=1e4, description="How far the warp may miss a landmark to bend less."
    )

    def weights(self, mesh: Delaunay, pixels: np.ndarray) -> np.ndarray:
        """Dense weights (pixels, landmarks) of pixels (count, 2) (Bookstein, 1989)."""
        from scipy.interpolate import RBFInterpolator  # slow to import

        # A landmark's weights are the spline that is 1 there and 0 at all the others.
        splines = RBFInterpolator(
            mesh.points, np.eye(mesh.npoints), kernel="thin_plate_spline", smoothing=self.smoothing
        )
        return splines(pixels)
