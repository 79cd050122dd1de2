"""What a fitter is handed: the appearance model at one resolution, and an image as that model sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.appearance.combined import Combined
from workbench.appearance.frame import Frame
from workbench.appearance.shape_space import ShapeSpace
from workbench.contracts.appearance import Feature
from workbench.contracts.component import errors_attributed_to
from workbench.geometry.pins import Pins
from workbench.geometry.pose import invert
from workbench.geometry.sampling import COLOUR, GREY, crop, standardise
from workbench.geometry.subspace import Subspace
from workbench.geometry.upright import stand_upright


class View:
    """An image turned, scaled and perhaps reflected so that the object lies roughly on a frame's landmarks.

    Fitters work in its coordinates; the core converts to and from the image's.
    """

    def __init__(
        self,
        image: np.ndarray,
        points: np.ndarray,
        frame: Frame,
        feature: Feature | None,
        mirrored: bool = False,
    ) -> None:
        self.image = image
        self.frame = frame
        self.feature = feature
        self.to_image, self.points = stand_upright(frame.landmarks, points, mirrored)
        self.from_image = invert(self.to_image)

    @cached_property
    def channels(self) -> np.ndarray:
        """The feature (rows, columns, channels) over the frame and its margin."""
        rows, columns = self.frame.mask.shape
        if self.feature is None:
            return crop(self.image, self.to_image, (rows, columns))
        intensities = crop(
            self.image, self.to_image, (rows, columns), COLOUR if self.feature.colour else GREY
        )
        with errors_attributed_to(self.feature):
            channels = np.ascontiguousarray(self.feature.compute(intensities), np.float32)
            if channels.ndim != 3 or channels.shape[:2] != (rows, columns) or not np.isfinite(channels.sum()):
                raise ValueError(f"it must return finite ({rows}, {columns}, channels), not {channels.shape}")
        return channels

    def texture(self, points: np.ndarray) -> np.ndarray:
        """The texture under `points` (n, 2), warped into the frame and scaled to zero mean and unit variance."""
        texture = self.frame.sample(self.channels, points)
        standardise(texture)
        return texture


@dataclass(frozen=True)
class Level:
    """One level of the pyramid, with one component of the texture mixture."""

    size: float  # of the object, in the frame's pixels
    frame: Frame
    shape: ShapeSpace
    texture: Subspace
    combined: Combined
    feature: Feature | None  # None is plain grey

    def view(self, image: np.ndarray, points: np.ndarray, mirrored: bool = False) -> View:
        """The object at `points` (n, 2) of an `as_image` array, as this level sees it."""
        return View(image, points, self.frame, self.feature, mirrored)

    def compose(
        self, points: np.ndarray, hessian: np.ndarray, gradient: np.ndarray, prior: float, pins: Pins
    ) -> np.ndarray:
        """The points after one inverse compositional step (Matthews and Baker, 2004).

        The image asks for the step `hessian⁻¹ gradient` along `shape.basis`, in the reference frame.
        That is weighed against the shape prior, `prior` times over, and the pins. Its inverse is then
        composed with the current warp. If shapes are a mixture, its likeliest component is the prior.
        """
        return self.shape.compose(points, self.frame.slopes, hessian, gradient, prior, pins)
