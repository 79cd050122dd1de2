"""Which frames of a video to annotate first."""

from collections.abc import Collection

import numpy as np
from scipy.ndimage import gaussian_filter

from workbench.geometry.pose import make_pose
from workbench.geometry.sampling import as_image, crop
from workbench.parallel import Progress, silent
from workbench.tracking.frames import Read

_CANDIDATES = 100  # evenly spaced frames that are compared
_SIDE = 64  # pixels along the longer side of their pictures
_BLUR = 1.0  # pixels, so that a slight shift is a slight difference
_BLANK = 0.25  # of the usual contrast: a frame with less is a fade or a covered lens


def most_different(
    read: Read, count: int, wanted: int = 5, annotated: Collection[int] = (), progress: Progress = silent
) -> list[int]:
    """Up to `wanted` of a video's `count` frames, in rising order, unlike each other and those `annotated`.

    Each is the one that brings all frames nearest to a chosen one, so a single odd frame is passed over.
    """
    spaced = np.linspace(0, count - 1, min(count, max(_CANDIDATES, wanted))).round().astype(int).tolist()
    frames = sorted({*spaced, *annotated})
    pictures = []
    for number, frame in enumerate(frames):
        progress(number / len(frames), "Comparing frames")
        pictures.append(_thumbnail(read(frame)))
    vectors = np.array(pictures, np.float64)
    contrasts = vectors.std(axis=1)
    vectors -= vectors.mean(axis=1, keepdims=True)
    squares = np.square(vectors).sum(axis=1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * vectors @ vectors.T, 0))
    usable = contrasts >= _BLANK * np.median(contrasts)
    is_annotated = np.isin(frames, list(annotated))
    nearest = distances[is_annotated].min(axis=0, initial=distances.max())
    free = usable & ~is_annotated
    chosen: list[int] = []
    while free.any() and len(chosen) < wanted:
        left = np.square(np.minimum(distances, nearest))[:, usable].sum(axis=1)
        best = int(np.where(free, left, np.inf).argmin())
        chosen.append(frames[best])
        free[best] = False
        nearest = np.minimum(nearest, distances[best])
    return sorted(chosen)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    scale = max(pixels.shape[:2]) / _SIDE
    picture = crop(as_image(pixels), make_pose(scale, shift=np.full(2, (scale - 1) / 2)), (_SIDE, _SIDE))
    return gaussian_filter(picture[..., 0], _BLUR).ravel()
