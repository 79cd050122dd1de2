"""A specimen's own photograph, warped to any shape."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.data.image_set import ImageSet
from workbench.errors import WorkbenchError
from workbench.geometry.pose import make_pose
from workbench.geometry.sampling import COLOUR, as_image, crop, sample_points
from workbench.morphometrics.alignment import Alignment
from workbench.morphometrics.splines import spline_weights

_SIDE = 800  # pixels along a warped picture: 450 to the inch in a quarter of a page's width
_KNOTS = 60  # places along the picture at which the spline is worked out; it is linear between them
_SURROUND = 0.5  # of the specimen's length, kept on each side, so that a warp does not run out of picture
_RIM = 12  # pixels over which the picture fades past the image's edge; a sharp step would catch the eye
_SMALLEST = 16  # pixels: a specimen that is shorter is not worth showing, or its points are not in pixels
_TRIED = 5  # specimens, from the most typical on, before giving up on a picture


@dataclass(frozen=True)
class SpecimenPicture:
    """The photograph of the specimen that is nearest to the mean shape, for a `Deformation` to show.

    `images` is the set that `alignment` came from. The image is read when it is first needed.
    """

    images: ImageSet
    alignment: Alignment

    @cached_property
    def _source(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The specimen's surroundings (rows, columns, 3), and its points (landmarks, 2) there."""
        alignment = self.alignment
        distances = np.linalg.norm(alignment.shapes - alignment.mean, axis=(1, 2))
        kept = alignment.scheme.positions_in(alignment.specimens.scheme)
        for index in np.lexsort((distances, alignment.estimated.any(axis=1)))[:_TRIED]:
            example = alignment.specimens.examples[index]
            points = np.where(alignment.estimated[index, :, None], np.nan, example.points[kept])
            try:
                pixels = self.images.pixels(example)
            except WorkbenchError:  # statistics need no images, so they may well be absent
                continue
            known = points[np.isfinite(points[:, 0])]
            if np.ptp(known, axis=0).max() >= _SMALLEST and ((known > -1) & (known < pixels.shape[:2])).all():
                return _surroundings(pixels, points)
        return None

    @property
    def exists(self) -> bool:
        """Whether there is an image to show, with the points lying on it."""
        return self._source is not None

    def warped(self, shape: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """The picture (rows, columns, 3), bent by a thin-plate spline so that its landmarks lie at `shape`.

        `corners` (2, 2) are its top left and bottom right, in the coordinates of `shape` (landmarks, 2).
        """
        if self._source is None:
            raise WorkbenchError("There is no picture to show, since the specimens' images cannot be read.")
        picture, points = self._source
        known = np.isfinite(points[:, 0])
        knots = _lattice(corners, np.array([_KNOTS, _KNOTS]))
        sources = spline_weights(shape[known], knots.reshape(-1, 2)) @ points[known]
        sides = np.ptp(corners, axis=0)
        pixels = _lattice(
            np.array([[0, 0], [_KNOTS - 1] * 2]), np.ceil(_SIDE * sides / sides.max()).astype(int)
        )
        return sample_points(picture, sample_points(sources.reshape(knots.shape).astype(np.float32), pixels))


def _lattice(corners: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Evenly spaced points (*counts, 2) from one corner to the other."""
    return np.stack(np.meshgrid(*map(np.linspace, corners[0], corners[1], counts), indexing="ij"), axis=-1)


def _surroundings(pixels: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image around points, at the size that it is shown, and the points in that."""
    low = np.nanmin(points, axis=0)
    high = np.nanmax(points, axis=0)
    length = (high - low).max()
    low = np.maximum(low - _SURROUND * length, 0)
    high = np.minimum(high + _SURROUND * length, np.subtract(pixels.shape[:2], 1))
    scale = max(length / _SIDE, 1)
    rows, columns = ((high - low) / scale).astype(int) + 1
    colours = crop(as_image(pixels), make_pose(scale, shift=low), (rows, columns), COLOUR)
    if pixels.dtype != np.uint8:  # deeper images seldom fill their range, and would look black
        colours = (colours - colours.min()) / (np.ptp(colours) or 1)
    # Where the image ends, sampling repeats its edge. So a rim fades that to the usual colour of the surroundings.
    background = np.median(np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]]), axis=0)
    rimmed = (
        np.pad(colours - background, ((_RIM, _RIM), (_RIM, _RIM), (0, 0)), mode="linear_ramp") + background
    )
    return rimmed, (points - low) / scale + _RIM
