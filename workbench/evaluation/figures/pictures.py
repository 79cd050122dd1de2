"""Small pictures of objects. They need no matplotlib, and may be made on any thread."""

import numpy as np
from PIL import Image

from workbench.evaluation.display import display_limits, stretched
from workbench.geometry.pose import make_pose, transform
from workbench.geometry.sampling import COLOUR, as_image, crop

_FRAMING = 1.25  # the side of a picture, in lengths of its object


def picture_under(pixels: np.ndarray, pose: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """RGB bytes (*shape, 3) cut from an image, black beyond its edge. `pose` maps the cut to the image."""
    picture = crop(as_image(pixels), pose, shape, COLOUR)
    if pixels.dtype != np.uint8:
        picture = np.nan_to_num(stretched(picture, display_limits(picture)))
    # A crop repeats the image's edge, which would show as streaks.
    places = transform(pose, np.indices(shape).reshape(2, -1).T)
    outside = (places < -0.5) | (places > np.array(pixels.shape[:2]) - 0.5)
    picture[(outside[:, 0] | outside[:, 1]).reshape(shape)] = 0
    return np.rint(255 * picture).astype(np.uint8)


def object_picture(pixels: np.ndarray, points: np.ndarray, side: int) -> tuple[Image.Image, np.ndarray]:
    """A square picture around the points, and the pose from the image to it."""
    low = np.fmin.reduce(points)
    high = np.fmax.reduce(points)
    scale = _FRAMING * max((high - low).max(), 1) / side
    pose = make_pose(scale, shift=(low + high) / 2 - scale * (side - 1) / 2)
    return Image.fromarray(picture_under(pixels, pose, (side, side))), np.linalg.inv(pose)
