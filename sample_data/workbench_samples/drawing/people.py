"""Twelve synthetic people, and the shape of a face. Left and right are the picture's.

A head is about two units wide, with zero between the eyes.
"""

from dataclasses import dataclass

import numpy as np

from workbench.data.scheme import Contour, Scheme
from workbench_samples.drawing.canvas import Placement, spline

STEPS = 12  # curve points from one knot to the next
_CLOSED_GAP = 0.018  # between closed lips, so that no two landmarks coincide


@dataclass(frozen=True)
class Person:
    """What someone looks like in every picture. Colours are codes such as "#ff8000"."""

    skin: str
    hair: str
    eyes: str
    style: str  # of the hair: long, bob, bun, swept, crop or curls
    glasses: str = ""  # the colour of the frames
    beard: bool = False


# The last three, who ship unannotated, each resemble someone before them.
PEOPLE = (
    Person("#eab896", "#7b4126", "#4d7350", "long"),
    Person("#96603f", "#2b201e", "#452a1a", "crop", beard=True),
    Person("#ebc29b", "#2e2730", "#4b3020", "bob", glasses="#8c3038"),
    Person("#eebd9d", "#a65a2c", "#4d7896", "swept", beard=True),
    Person("#a56c48", "#31221f", "#452a1a", "curls"),
    Person("#d9a276", "#3c2b24", "#5c3d22", "swept", glasses="#27303f"),
    Person("#efc2a2", "#cfa25c", "#4f80a6", "bun"),
    Person("#86553a", "#2a2022", "#3e2619", "bun", glasses="#d9b060"),
    Person("#e2b08c", "#96918f", "#587280", "crop", glasses="#3a2e2a", beard=True),
    Person("#cc9468", "#382522", "#543620", "long"),
    Person("#d29c72", "#412d23", "#5a4526", "swept", beard=True),
    Person("#ebbb9a", "#8a4a2a", "#557a5e", "curls", glasses="#245a63"),
)


def _across(part: str, count: int, middle: str) -> tuple[str, ...]:
    """Landmark names from left to right: `count` on each side of the `middle` one."""
    left = [f"left {part} {number + 1}" for number in range(count)]
    return (*left, middle, *(name.replace("left", "right") for name in reversed(left)))


def _contours() -> list[Contour]:
    """The face's paths. Landmarks are numbered in the order in which they first appear here."""
    contours = [Contour(name="jaw", landmarks=_across("jaw", 5, "chin"))]
    for side in ("left", "right"):
        for part, places in (("brow", "inner middle outer"), ("eye", "inner top outer bottom")):
            names = tuple(f"{side} {part} {place}" for place in places.split())
            contours.append(Contour(name=f"{side} {part}", landmarks=names, closed=part == "eye"))
    upper = ("left upper lip", "upper lip", "right upper lip")
    lower = ("left lower lip", "lower lip", "right lower lip")
    left = "left mouth corner"
    right = "right mouth corner"
    return [
        *contours,
        Contour(name="nose ridge", landmarks=("nose bridge", "nose tip")),
        Contour(name="nose", landmarks=_across("nose", 2, "nose base")),
        Contour(name="lips", landmarks=(left, *upper, right, *lower[::-1]), closed=True),
        Contour(name="mouth", landmarks=(left, "mouth top", right, "mouth bottom"), closed=True),
    ]


_NAMES = tuple(dict.fromkeys(name for contour in _contours() for name in contour.landmarks))
SCHEME = Scheme(
    names=_NAMES,
    paths=tuple(_contours()),
    mirror_pairs=tuple((name, name.replace("left", "right")) for name in _NAMES if name.startswith("left")),
)


def mirrored(points: np.ndarray) -> np.ndarray:
    """Points reflected from left to right, about the middle of the face."""
    return -np.conj(points)


def symmetric(*left_to_middle: complex) -> np.ndarray:
    """Knots from left to right, given those up to and including the middle one."""
    return np.append(left_to_middle, mirrored(np.array(left_to_middle[-2::-1])))


@dataclass(frozen=True)
class Face:
    """The curves of one person with one expression, seen from the front. All run left to right or outward."""

    jaw: np.ndarray
    brows: tuple[np.ndarray, ...]
    lids: tuple[tuple[np.ndarray, np.ndarray], ...]  # each eye's upper and lower
    nose: np.ndarray
    lips: tuple[np.ndarray, ...]  # top edge, top of the opening, bottom of the opening, bottom edge
    smile: float  # from 0 to 1

    @property
    def nose_tip(self) -> complex:
        """A little above the middle of the nose's lower edge."""
        return self.nose[2 * STEPS] - 0.115j

    def landmarks(self) -> np.ndarray:
        """The points (n,) in the order of `SCHEME`. Each but the nose's bridge and tip is a curve's knot."""
        parts = [self.jaw[::STEPS]]
        for brow, (upper_lid, lower_lid) in zip(self.brows, self.lids, strict=True):
            parts += [brow[::STEPS], _knots(upper_lid, 0, 2, 4), _knots(lower_lid, 2)]
        nose_bridge = 0
        parts += [np.array([nose_bridge, self.nose_tip]), self.nose[::STEPS]]
        top, roof, floor, bottom = self.lips
        parts += [_knots(top, 0, 1, 3, 5, 6), _knots(bottom, 3, 2, 1), _knots(roof, 2), _knots(floor, 2)]
        return np.concatenate(parts)


def _knots(curve: np.ndarray, *numbers: int) -> np.ndarray:
    """Some of the knots that a curve was drawn through."""
    return curve[STEPS * np.array(numbers)]


def _jaw(build: np.random.Generator, gap: float) -> np.ndarray:
    """From ear to ear. The chin drops as the mouth opens by `gap`."""
    chin = build.uniform(1.14, 1.28) + 0.4 * gap
    squareness = build.uniform(-0.035, 0.06)
    half_widths = np.array([0.95, 0.925, 0.84 + squareness / 2, 0.64 + squareness, 0.34 + squareness, 0])
    depths = chin * np.array([0, 0.25, 0.51, 0.76, 0.935, 1])
    return spline(symmetric(*(-half_widths + 1j * depths)), STEPS)


def _right_lids(
    build: np.random.Generator, mood: np.random.Generator, centre: float, smile: float
) -> tuple[np.ndarray, np.ndarray]:
    """The upper and lower lid of the eye at x = `centre`. A smile lifts the lower one."""
    half_width = build.uniform(0.17, 0.195)
    height = build.uniform(0.105, 0.13) * mood.uniform(0.82, 1.1)
    slant = np.linspace(0.025, build.uniform(-0.01, 0.02), 5)
    midline = centre + np.array([-1, -0.62, 0, 0.62, 1]) * half_width + 1j * slant
    arch = 1j * height * np.array([0, 0.76, 1, 0.76, 0])
    return spline(midline - arch, STEPS), spline(midline + arch * (0.68 - 0.25 * smile), STEPS)


def _brows(build: np.random.Generator, mood: np.random.Generator, eye: float) -> tuple[np.ndarray, ...]:
    """The left and right brow, over eyes at x = ±`eye`. They are raised nearly alike."""
    knots = eye + np.array([-0.21 - 0.285j, 0.03 - 1j * build.uniform(0.315, 0.35), 0.26 - 0.25j])
    lifts = mood.uniform(-0.01, 0.09) + mood.normal(0, 0.007, 2)
    left, right = (spline(knots - 1j * lift * np.array([1.1, 1, 0.6]), STEPS) for lift in lifts)
    return mirrored(left), right


def _lips(
    build: np.random.Generator, mood: np.random.Generator, level: float, smile: float, gap: float
) -> tuple[np.ndarray, ...]:
    """The four curves of `Face.lips`, for a mouth at y = `level` that is open by `gap`."""
    width = build.uniform(0.25, 0.3) + 0.09 * smile
    fullness = build.uniform(0.8, 1.25) * (1 - 0.2 * smile)
    corner = -width - 0.1j * smile
    smirk = mood.normal(0, 0.03)
    upper = 0.062 * fullness  # the thickness of each lip
    lower = 0.095 * fullness
    knots = (
        symmetric(corner, -0.55 * width - 0.035j * smile - 0.7j * upper, -0.075 - 1j * upper, -0.8j * upper),
        symmetric(corner, -0.55 * width - 0.02j * smile, 0.01j),
        symmetric(corner, -0.58 * width - 0.022j * smile + 0.75j * gap, 0.01j + 1j * gap),
        symmetric(corner, -0.62 * width - 0.022j * smile + 0.78j * (gap + lower), 1j * (gap + lower + 0.01)),
    )
    return tuple(spline(lip + 1j * (level + smirk * lip.real), STEPS) for lip in knots)


def shape_face(build: np.random.Generator, mood: np.random.Generator) -> Face:
    """`build` decides what a person keeps from picture to picture, and `mood` the expression."""
    smile = mood.uniform(0.3, 1)
    mouth_is_open = mood.choice([False, True])
    open_gap = smile * mood.uniform(0.11, 0.19)
    gap = open_gap if mouth_is_open else _CLOSED_GAP
    jaw = _jaw(build, gap)

    eye = build.uniform(0.37, 0.43)
    upper, lower = _right_lids(build, mood, eye, smile)
    lids = ((mirrored(upper), mirrored(lower)), (upper, lower))
    brows = _brows(build, mood, eye)

    nose_wing = build.uniform(0.15, 0.2) + 0.015 * smile
    nose_base = build.uniform(0.46, 0.53)
    nose = spline(symmetric(-nose_wing - 0.085j, -0.68 * nose_wing - 0.018j, 0.012j) + 1j * nose_base, STEPS)
    lips = _lips(build, mood, nose_base + build.uniform(0.22, 0.255), smile, gap)
    return Face(jaw, brows, lids, nose, lips, smile)


def head_placement(face: Face, centre: complex, pose: complex, width: float, turn: complex) -> Placement:
    """Project a rounded head. `turn` is yaw + i pitch in radians: nearer points move further with it."""

    def place(z: np.ndarray) -> np.ndarray:
        # How far each point stands out towards the camera.
        dome = 0.72 * np.clip(1 - z.real**2 - (z.imag / 1.9) ** 2, -0.15, 1)
        nose = 0.2 * np.exp(-((z.real / 0.2) ** 2) - ((z.imag - face.nose_tip.imag) / 0.22) ** 2)
        return centre + pose * (z.real * width * np.cos(turn.real) + 1j * z.imag + (dome + nose) * turn)

    return place
