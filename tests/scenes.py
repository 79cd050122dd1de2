"""Synthetic sets whose landmarks are not one stiff shape. Each function draws a picture and its points from a seed."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from workbench.api import Example, ImageSet, Key, Scheme, make_pose, transform
from workbench.geometry.pose import flip_columns


class Canvas:
    """A mottled picture, on which soft shapes are painted."""

    def __init__(self, shape, colour, rng):
        self.rng = rng
        self.grid = np.indices(shape).transpose(1, 2, 0).astype(float)
        self.pixels = np.multiply.outer(1 + 0.1 * self.mottle(9), colour)

    def mottle(self, grain):
        noise = gaussian_filter(self.rng.normal(size=self.grid.shape[:2]), grain)
        return noise / noise.std()

    def paint(self, depth, colour):
        """Where `depth`, in pixels, is positive."""
        cover = np.clip(depth / 1.5 + 0.5, 0, 1)[..., None]
        self.pixels += cover * (np.multiply.outer(1 + 0.06 * self.mottle(1.5), colour) - self.pixels)

    def disc(self, centre, radius, colour):
        self.paint(radius - np.linalg.norm(self.grid - centre, axis=2), colour)

    def stroke(self, points, radii, colour):
        """A line through `points`, whose half width runs through `radii`."""
        along = np.linspace(0, 1, 120)
        line = np.column_stack(
            [np.interp(along, np.linspace(0, 1, len(points)), axis) for axis in np.transpose(points)]
        )
        gaps, nearest = KDTree(line).query(self.grid, distance_upper_bound=max(radii) + 3)
        widths = np.interp(nearest / len(line), np.linspace(0, 1, len(radii)), radii)
        self.paint(widths - gaps, colour)

    def photograph(self):
        noisy = self.pixels * self.rng.uniform(0.85, 1.1) + self.rng.normal(0, 0.015, self.pixels.shape)
        return np.rint(255 * np.clip(noisy, 0, 1)).astype(np.uint8)


def pupil(seed):
    """An eye before a fixed camera. Four points are on its lids, and eight on a pupil that moves and widens."""
    rng = np.random.default_rng(seed)
    canvas = Canvas((160, 220), (0.62,) * 3, rng)
    centre = np.array([80, 110]) + rng.normal(0, 2, 2)
    opening = rng.uniform(38, 50)
    rows, columns = (canvas.grid - centre).transpose(2, 0, 1)
    inside = opening * (1 - (columns / 80) ** 2) - np.abs(rows)
    canvas.paint(inside + 4, (0.25,) * 3)
    canvas.paint(inside, (0.42,) * 3)
    middle = centre + rng.uniform(-1, 1, 2) * (10, 32)
    radius = rng.uniform(8, 24)
    canvas.paint(np.minimum(inside, radius - np.linalg.norm(canvas.grid - middle, axis=2)), (0.1,) * 3)
    canvas.disc(centre + np.array([-12, 18]), 4, (0.95,) * 3)
    angles = np.arange(8) * np.pi / 4
    lids = centre + np.array([(0, -80), (-opening, 0), (0, 80), (opening, 0)])
    return canvas.photograph(), np.vstack(
        [lids, middle + radius * np.column_stack([np.cos(angles), np.sin(angles)])]
    )


def strip(seed):
    """A strip that curls either way and lies at any turn, with nine points from its head to its tip."""
    rng = np.random.default_rng(seed)
    canvas = Canvas((240, 240), (0.75, 0.72, 0.62), rng)
    along = np.linspace(-1, 1, 65)
    headings = rng.uniform(0, 2 * np.pi) + rng.uniform(-1.5, 1.5) * along + rng.normal(0, 0.4) * along**2
    line = np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0) * rng.uniform(2.3, 2.7)
    line += 120 + rng.uniform(-15, 15, 2) - line.mean(axis=0)
    canvas.stroke(line, (9, 10, 7, 2), (0.45, 0.3, 0.2))
    for place in line[12:56:8]:
        canvas.disc(place, 3, (0.8, 0.6, 0.3))
    canvas.disc(line[0], 8, (0.15, 0.1, 0.1))
    return canvas.photograph(), line[::8]


def pair(seed, with_toy=True):
    """Two unrelated objects in one scheme, each anywhere in the frame: a key of four points, and a toy of three."""
    rng = np.random.default_rng(seed)
    canvas = Canvas((260, 340), (0.5, 0.6, 0.55), rng)
    while True:
        places = rng.uniform((50, 50), (210, 290), (2, 2))
        if np.linalg.norm(places[0] - places[1]) > 95:
            break
    key_pose, toy_pose = (make_pose(rng.uniform(0.9, 1.1), rng.uniform(-0.7, 0.7), each) for each in places)
    key = transform(key_pose, np.array([(0, -28), (0, 8), (0, 38), (18, 38)]))
    canvas.stroke(key, (5, 4), (0.85, 0.7, 0.2))
    canvas.disc(key[0], 16, (0.85, 0.7, 0.2))
    canvas.disc(key[0], 6, (0.2, 0.2, 0.2))
    if not with_toy:
        return canvas.photograph(), np.vstack([key, np.full((3, 2), np.nan)])
    toy = transform(toy_pose, np.array([(-28, 0), (22, -24), (22, 24)]))
    canvas.stroke(toy[[0, 1, 2, 0]], (6, 6), (0.2, 0.25, 0.6))
    for place, radius, colour in zip(toy, (12, 9, 6), [(0.8, 0.2, 0.2), (0.9,) * 3, (0.1,) * 3], strict=True):
        canvas.disc(place, radius, colour)
    return canvas.photograph(), np.vstack([key, toy])


def walker(seed):
    """An animal seen from its left or, for odd seeds, its right.

    It has a nose and a tail, then an ear, a hip and two feet on each side. Those of the far side are hidden.
    """
    rng = np.random.default_rng(seed)
    canvas = Canvas((180, 320), (0.3, 0.35, 0.4), rng)
    shape = np.array([(0, -80), (-6, 70), (-20, -48), (2, 42), (44, -30), (44, 44)], float)
    shape += rng.normal(size=shape.shape) * np.array([(4, 2), (3, 2), (2, 2), (1, 1), (3, 10), (3, 10)])
    pose = make_pose(rng.uniform(0.9, 1.1), rng.normal(0, 0.06), (80, 160 + rng.uniform(-50, 50)))
    nose, tail, ear, hip, fore, hind = points = transform(pose, shape)
    fur = (0.8, 0.75, 0.7)
    canvas.stroke([tail, tail + np.array([14, 30])], (3, 1), (0.8, 0.55, 0.55))
    canvas.stroke([nose, tail], (4, 17, 22, 25, 22, 6), fur)
    canvas.stroke([(3 * nose + 2 * tail) / 5, fore], (9, 3), fur)
    canvas.stroke([hip, hind], (13, 3), (0.7, 0.62, 0.55))
    for place, radius in ((nose, 4), (ear, 8), (fore, 4), (hind, 5)):
        canvas.disc(place, radius, (0.85, 0.5, 0.5))
    canvas.disc(hip, 3, (0.1, 0.1, 0.1))
    hidden = np.full((4, 2), np.nan)
    if seed % 2:
        return canvas.photograph()[:, ::-1], flip_columns(np.vstack([points[:2], hidden, points[2:]]), 320)
    return canvas.photograph(), np.vstack([points, hidden])


def image_set(folder, draw, seeds):
    """The pictures of these seeds, saved in `folder`, with their points."""
    examples = []
    for seed in seeds:
        pixels, points = draw(seed)
        Image.fromarray(pixels).save(folder / f"{seed}.png")
        examples.append(Example.placed(Key(f"{seed}.png"), points))
    return ImageSet(folder, Scheme.numbered(len(points)), tuple(examples))
