"""Warps that are linear in the landmarks."""

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from scipy.spatial import Delaunay, KDTree

from workbench.api import Warp


class PiecewiseAffine(Warp):
    """Each pixel follows the three corners of its triangle."""

    name = "piecewise-affine"

    def weights(self, mesh: Delaunay, pixels: np.ndarray) -> sparse.csr_array:
        triangles = mesh.find_simplex(pixels)
        affine = mesh.transform[triangles]
        first_two = np.einsum("pij,pj->pi", affine[:, :2], pixels - affine[:, 2])
        weights, corners = np.column_stack([first_two, 1 - first_two.sum(axis=1)]), mesh.simplices[triangles]
        outside = triangles < 0
        weights[outside], corners[outside] = (1, 0, 0), KDTree(mesh.points).query(pixels[outside])[1][:, None]
        rows = np.repeat(np.arange(len(pixels)), 3)
        return sparse.csr_array((weights.ravel(), (rows, corners.ravel())), shape=(len(pixels), mesh.npoints))


class ThinPlateSpline(Warp):
    """Each pixel follows all landmarks, with the least bending. Smoother and slower."""

    name = "thin-plate-spline"
    smoothing: float = Field(
        1e-6, ge=1e-9, le=1e4, description="How far the warp may miss a landmark to bend less."
    )

    def weights(self, mesh: Delaunay, pixels: np.ndarray) -> np.ndarray:
        return RBFInterpolator(mesh.points, np.eye(mesh.npoints), smoothing=self.smoothing)(pixels)
