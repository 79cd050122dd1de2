"""The starting approximation of Edwards, Taylor and Cootes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field
from scipy.ndimage import gaussian_filter

from workbench.api import Arrays, TrainingSet, principal_subspace
from workbench_builtins.locators.scanning import ScanningLocator

_WINDOWS = 300  # cut from the training images, however many those are
_CONTRAST_FLOOR = 0.01  # of the mean window's energy, so that flat windows are not magnified
_NOISE_SHARE = 0.3  # a mode is followed halfway when training varied along it by this much of the noise
_BAND = (0.7, 2.5)  # pixels of blur: finer is aliasing, and coarser is shading


class EigenTemplate(ScanningLocator):
    """Finds the subsampled window that an eigen-template rebuilds best."""

    name = "eigen-template"
    size = 20
    stride = 2
    margin = 0.2
    wider = 1.3
    modes: int = Field(6, ge=1, le=100, description="Eigenvectors beside the mean template.")

    def train(self, examples: TrainingSet) -> Arrays:
        """The mean window and its principal components."""
        arrays = self.window(examples)
        rng = np.random.default_rng(examples.seed)
        chosen = [index * len(examples.images) // _WINDOWS for index in range(_WINDOWS)]
        windows = np.array(
            [_detail(self.cut_out(arrays, examples.images[index], rng)).ravel() for index in chosen]
        )
        windows -= windows.mean(axis=1, keepdims=True)
        windows /= np.linalg.norm(windows, axis=1, keepdims=True) + 1e-9
        subspace = principal_subspace(windows, modes=self.modes)
        basis = np.linalg.qr(np.column_stack([np.ones_like(subspace.mean), subspace.mean, subspace.basis.T]))[
            0
        ]
        spreads = np.r_[0, 0, (windows @ basis[:, 2:]).var(axis=0)]
        return arrays | {
            "basis": basis,
            "mean": subspace.mean @ basis,
            "spreads": spreads,
            "noise": np.array(subspace.noise * len(basis)),
        }

    def scores(self, arrays: Arrays, picture: np.ndarray) -> np.ndarray:
        """One less the squared distance from what the template rebuilds, at every window."""
        windows = sliding_window_view(_detail(picture), tuple(arrays["window"]))[
            :: self.stride, :: self.stride
        ]
        flat = windows.reshape(-1, len(arrays["basis"]))
        parts = flat @ arrays["basis"]
        energy = np.maximum(np.einsum("ij,ij->i", flat, flat) - parts[:, 0] ** 2, 0)
        parts /= np.sqrt(energy + _CONTRAST_FLOOR * energy.mean() + 1e-12)[:, None]
        # |I − M|² for windows of unit contrast, where M follows each mode as far as training varied along it.
        freedom = arrays["spreads"] / (arrays["spreads"] + _NOISE_SHARE * arrays["noise"])
        distance = (
            1
            - 2 * parts @ arrays["mean"]
            + arrays["mean"] @ arrays["mean"]
            - np.square(parts - arrays["mean"]) @ freedom
        )
        return (1 - distance).reshape(windows.shape[:2])


def _detail(picture: np.ndarray) -> np.ndarray:
    """The picture without its shading, which any smooth patch of background would match."""
    fine, coarse = (gaussian_filter(picture[..., 0], blur) for blur in _BAND)
    return fine - coarse
