"""Five-lobed leaves of three synthetic species. Left and right are the picture's, with the tip up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from workbench.data.scheme import Contour, Scheme
from workbench_samples.drawing import Sample, scenery
from workbench_samples.drawing.canvas import (
    Painting,
    Placement,
    blur,
    clouds,
    mix,
    normals,
    relief,
    rgb,
    ribbon,
    scatter,
    spline,
)

SHAPE = (360, 480)
COUNT = 48
STEPS = 30  # outline points from one knot to the next

_SIDE = ("lower tip", "lower sinus", "upper tip", "upper sinus")
_OUTLINE = ("base", *(f"left {name}" for name in _SIDE), "tip", *(f"right {name}" for name in _SIDE[::-1]))
_FORKS = ("left lower fork", "left upper fork", "midrib fork", "right upper fork", "right lower fork")
SCHEME = Scheme(
    names=_OUTLINE + _FORKS,
    paths=(
        Contour(name="outline", landmarks=_OUTLINE, closed=True),
        *(
            Contour(name=fork.replace("fork", "vein"), landmarks=("base", fork, tip))
            for fork, tip in zip(_FORKS, _OUTLINE[1::2], strict=True)
        ),
    ),
    mirror_pairs=tuple((f"left {name}", f"right {name}") for name in (*_SIDE, "lower fork", "upper fork")),
)


@dataclass(frozen=True)
class Species:
    """The usual shape and colours of one kind of leaf. Lengths are shares of the midrib."""

    name: str
    lengths: tuple[float, float, float]  # of the middle, upper and lower lobes
    angles: tuple[float, float]  # of the upper and lower lobes from the midrib, in degrees
    sinus: float  # distance from the base, as a share of the neighbouring lobes' length
    fullness: tuple[float, float]  # how far a lobe's edge bulges, near the sinus and near the tip
    teeth: int  # on each side of a lobe
    tooth_size: float  # as a share of that side's length
    gloss: float
    colours: tuple[tuple[str, str, str], ...]  # centre, edge, veins


SPECIES = (
    Species(
        name="maple",
        lengths=(1, 0.92, 0.62),
        angles=(46, 101),
        sinus=0.55,
        fullness=(0.085, 0.075),
        teeth=3,
        tooth_size=0.11,
        gloss=0.1,
        colours=(
            ("#f0bb3c", "#d9622a", "#fbe39a"),
            ("#9dba45", "#e0ab34", "#e9eba4"),
            ("#ec9435", "#c2402a", "#f9d587"),
        ),
    ),
    Species(
        name="ivy",
        lengths=(1, 0.78, 0.58),
        angles=(55, 112),
        sinus=0.66,
        fullness=(0.06, 0.11),
        teeth=0,
        tooth_size=0,
        gloss=0.3,
        colours=(
            ("#4c9150", "#1f5c3c", "#d3e6b0"),
            ("#6ba34c", "#2f7040", "#dfedb5"),
            ("#3f8058", "#8fb060", "#d8e8c0"),
        ),
    ),
    Species(
        name="sweetgum",
        lengths=(1, 0.92, 0.7),
        angles=(54, 110),
        sinus=0.44,
        fullness=(0.11, 0.11),
        teeth=11,
        tooth_size=0.028,
        gloss=0.2,
        colours=(
            ("#dc5236", "#92203a", "#f5b877"),
            ("#86ad45", "#4a8539", "#dce79b"),
            ("#d18a3a", "#9c2f3c", "#f3cf8a"),
        ),
    ),
)
BACKGROUNDS = (
    scenery.paper,
    scenery.wood,
    scenery.linen,
    scenery.slate,
    scenery.squared_paper,
    partial(scenery.out_of_focus, dark="#46663f", light="#c9d69a"),
    scenery.wood,
)


def _outline(species: Species, corners: np.ndarray) -> np.ndarray:
    """The blade's edge, clockwise through the base, the tips and the sinuses."""

    def flank(start: complex, tip: complex, side: int) -> list[complex]:
        """Two knots that make the edge from `start` to `tip` bulge to one side."""
        near, far = species.fullness
        return [start + (tip - start) * complex(*at) for at in ((0.25, side * near), (0.62, side * far))]

    def toothed(edge: np.ndarray, side: int) -> np.ndarray:
        """Cut teeth, leaning to the tip, into an edge that runs from a sinus to a tip."""
        along = np.linspace(0, 1, len(edge))
        tooth = np.interp(along * species.teeth % 1, [0, 0.4, 0.8, 0.88, 1], [0, 0.25, 1, 0.3, 0])
        fade = np.interp(along, [0.05, 0.35, 0.6, 0.85], [0, 0.8, 1, 0])  # keeps the landmarks distinct
        size = species.tooth_size * abs(edge[-1] - edge[0]) * fade
        return edge + tooth * size * normals(edge) * side * np.exp(0.5j * side)

    # An edge is toothed from its low end to its tip, so those that run the other way are then reversed.
    tips = corners[1::2]
    sinuses = corners[2::2]
    first = spline([0, *(tips[0] * np.array([0.3 - 0.22j, 0.68 - 0.17j, 1]))], STEPS)
    edges = [toothed(first, 1)]
    for left, sinus, right in zip(tips[:-1], sinuses, tips[1:], strict=True):
        bay = spline([left, *flank(sinus, left, 1)[::-1], sinus, *flank(sinus, right, -1), right], STEPS)
        at_sinus = 3 * STEPS
        edges.append(toothed(bay[at_sinus::-1], -1)[::-1])
        edges.append(toothed(bay[at_sinus:], 1))
    last = spline([0, *(tips[-1] * np.array([0.3 + 0.22j, 0.68 + 0.17j, 1]))], STEPS)
    edges.append(toothed(last, -1)[::-1])
    return np.concatenate(edges)


def _corners(species: Species, rng: np.random.Generator) -> np.ndarray:
    """The outline's landmarks (10,): the base at zero, then tips and sinuses in turn. The midrib is about 1."""
    upper, lower = np.radians(species.angles) * rng.normal(1, 0.04)
    angles = np.array([-lower, -upper, 0, upper, lower]) + rng.normal(0, 0.04, 5)
    lengths = np.array(species.lengths)[[2, 1, 0, 1, 2]] * rng.normal(1, 0.045, 5)
    depths = (lengths[:-1] + lengths[1:]) / 2 * species.sinus * rng.normal(1, 0.06) * rng.normal(1, 0.03, 4)
    corners = np.zeros(10, dtype=complex)
    corners[1::2] = -1j * lengths * np.exp(1j * angles)
    corners[2::2] = -1j * depths * np.exp(0.5j * (angles[:-1] + angles[1:]))
    return corners


def _veins(
    tips: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray], list[complex]]:
    """The outlines of the main and the finer veins, and each main vein's first and boldest fork."""
    main: list[np.ndarray] = []
    fine: list[np.ndarray] = []
    forks = []
    for tip in tips:
        rib = spline(tip * np.array([0, 0.5 + 0.012j * rng.normal(), 1]), 50)
        first = int(rng.integers(35, 43))
        forks.append(rib[first])
        main.append(ribbon(rib, 0.021 * abs(tip) ** 0.5, 0.013, 0.002))
        for side in (1, -1):
            for order, at in enumerate(range(first, 90, 13)):
                is_fork = order == 0  # a landmark, so both its branches start exactly there
                jitter = rng.integers(-2, 3)
                start = rib[at] if is_fork else rib[at + jitter]
                reach = tip * (0.34 - 0.055 * order) * np.exp(1j * side * rng.normal(0.6, 0.04))
                branch = spline(start + reach * np.array([0, 0.5 + 0.05j * side, 1]))
                if is_fork:
                    main.append(ribbon(branch, 0.011, 0))
                else:
                    fine.append(ribbon(branch, 0.006, 0))
    return main, fine, forks


def _placement(rng: np.random.Generator) -> Placement:
    """Bend, squash, turn and move a leaf into the picture."""
    bend = rng.normal(0, 0.07)
    squash = 0.03 * scatter(rng, 1)[0]
    pose = rng.uniform(178, 208) * np.exp(1j * np.radians(rng.uniform(-25, 25)))
    centre = complex(240 + rng.uniform(-45, 45), 180 + rng.uniform(-10, 10))
    return lambda z: centre + pose * (z + 0.3j + bend * z.imag**2 + squash * np.conj(z + 0.3j))


def _network(canvas: Painting, rng: np.random.Generator, blade: np.ndarray) -> np.ndarray:
    """The finest veins: the walls between random cells."""
    inside = blade > 0
    cell_centres = rng.uniform((0, 0), canvas.shape, (2400, 2))
    # A pixel is on a wall if its two nearest centres are equally far.
    gaps, _ = KDTree(cell_centres).query(np.argwhere(inside), k=2)
    walls = np.zeros(canvas.shape)
    walls[inside] = np.exp(-((gaps[:, 1] - gaps[:, 0]) ** 2))
    return walls


def _background(index: int, rng: np.random.Generator) -> Painting:
    """The surface that a leaf lies on, with up to two sprigs that reach in from the sides."""
    surface = BACKGROUNDS[index % len(BACKGROUNDS)]
    canvas = Painting(surface(rng, SHAPE))
    for _ in range(rng.integers(0, 3)):
        outward = rng.choice([-1, 1]) * np.exp(1j * rng.uniform(-0.7, 0.7))
        root = 240 + 180j + 290 * outward
        reach = -140 * outward * np.exp(0.5j * rng.normal())
        scenery.sprig(canvas, rng, root, reach)
    return canvas


def draw(index: int) -> Sample:
    """One leaf, counted from zero. The species take turns, and so do their colours and the backgrounds."""
    rng = np.random.default_rng([1, index])
    species = SPECIES[index % len(SPECIES)]
    colours = species.colours[index // len(SPECIES) % len(species.colours)]
    centre_colour, edge_colour, vein_colour = map(rgb, colours)
    light = np.exp(1j * rng.uniform(-2.8, -0.4))
    canvas = _background(index, rng)

    canvas.place = _placement(rng)
    corners = _corners(species, rng)
    main, fine, forks = _veins(corners[1::2], rng)
    blade = canvas.mask(_outline(species, corners))
    veins = canvas.mask(main)
    veinlets = canvas.mask(fine)
    sway = rng.normal(0, 0.07)
    stalk = canvas.mask(ribbon(spline([-0.01j, 0.2j + sway / 3, 0.42j + sway]), 0.024, 0.02, 0.022, 0.032))
    canvas.cast_shadow(np.maximum(blade, stalk), -light * rng.uniform(5, 10), 5, 0.5)
    canvas.cast_shadow(np.maximum(blade, stalk), -light * 1.5, 1.2, 0.25)

    # The blade ripens from its edge inward, and puckers between its veins.
    from_vein = ndimage.distance_transform_edt(veins + veinlets < 0.3)
    ripeness = 1.7 * (1 - blur(blade, 16)) + from_vein / 45 + 0.17 * clouds(rng, SHAPE, 55)
    colour = mix(centre_colour, edge_colour, ripeness + 0.04 * clouds(rng, SHAPE, 6))
    colour = mix(colour, vein_colour, 0.13 * _network(canvas, rng, blade) + 0.5 * veinlets + 0.8 * veins)
    height = 0.75 * blur(np.sqrt(from_vein), 1.3) - 12 * blur(veins, 6) + 4 * clouds(rng, SHAPE, 70)
    lit = relief(height, light)
    colour = mix(colour * (1 + 0.45 * lit)[..., None], rgb("#fffef0"), 1.6 * species.gloss * lit)
    colour = mix(colour, edge_colour * 0.65, 1.1 * (1 - blur(blade, 1)))
    stalk_lit = relief(3 * blur(stalk, 1.2), light)
    canvas.paint(stalk, mix(edge_colour, vein_colour, 0.3 + 0.5 * stalk_lit) * 0.85)
    canvas.paint(blade, colour)

    pixels = scenery.photograph(canvas.pixels, rng, uneven=0.05)
    points = canvas.locate(np.append(corners, forks))
    return Sample(f"leaf-{index + 1:02}.jpg", pixels, points, {"species": species.name})


def samples() -> Iterator[Sample]:
    """Every leaf, in the order of their names."""
    return map(draw, range(COUNT))
