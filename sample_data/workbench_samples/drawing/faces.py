"""Soft-shaded portraits of the synthetic people, in varied poses, moods and light."""

from collections.abc import Iterator

import numpy as np

from workbench_samples.drawing import Sample, hair, scenery
from workbench_samples.drawing.canvas import Painting, blur, ellipse, mix, relief, rgb, ribbon, spline
from workbench_samples.drawing.people import (
    PEOPLE,
    STEPS,
    Face,
    Person,
    head_placement,
    shape_face,
    symmetric,
)

SHAPE = (360, 360)
PICTURES_EACH = 6
WALLS = (  # the dark and the light colour of each
    ("#8fb4c4", "#e3eef0"),
    ("#d9a98f", "#f8e8d4"),
    ("#86a688", "#e2ebcf"),
    ("#9d9bc4", "#ece4f0"),
    ("#d8b866", "#f8f0d4"),
    ("#46627f", "#9db7c8"),
)
SHIRTS = ("#35618c", "#c2583f", "#3f7f6c", "#dba63f", "#6c5590", "#e8e2d6", "#3c4350")
WHITE = rgb("#fffaf4")
INK = rgb("#2a1a18")
WARM_SHADOW = rgb("#b5786c")


def _body(canvas: Painting, rng: np.random.Generator, skin: np.ndarray, light: complex) -> None:
    """Paint the shirt, the neck with the chin's shadow on it, and the collar."""
    shoulders = spline(symmetric(-1.95 + 3.6j, -1.8 + 2.4j, -1.35 + 1.82j, -0.55 + 1.52j, 1.45j))
    shirt = canvas.mask(shoulders)
    colour = rgb(rng.choice(SHIRTS))
    canvas.paint(shirt, colour * (0.95 + 0.22 * relief(45 * blur(shirt, 14), light))[..., None])
    neckline = spline(symmetric(-0.52 + 1.5j, -0.36 + 1.76j, 1j * rng.uniform(1.85, 1.98)))
    side = spline([-0.44 + 0.6j, -0.42 + 1.25j, neckline[0]])
    neck = canvas.mask(np.concatenate([side, neckline, -np.conj(side[::-1])]))
    canvas.paint(neck, skin * (0.94 + 0.12 * relief(20 * blur(neck, 8), light))[..., None])
    canvas.shade(0.7 * neck * canvas.mask(ellipse(0.95j - 0.1 * light, 0.62, 0.48), 6), WARM_SHADOW)
    canvas.paint(canvas.mask(ribbon(neckline, 0.08, 0.1, 0.08)), colour * 0.8)


def _ears(canvas: Painting, skin: np.ndarray) -> None:
    """Paint both ears, each with its hollow."""
    for side in (-1, 1):
        ear = side * 0.98 + 0.17j + ellipse(0, 0.135, 0.22) * np.exp(0.22j * side)
        hollow = 0.58 * ear + 0.42 * ear.mean()
        canvas.paint(canvas.mask(ear), skin * rgb("#f8ebe6"))
        canvas.shade(0.55 * canvas.mask(hollow, 1.5), WARM_SHADOW)


def _head(canvas: Painting, face: Face, skin: np.ndarray, light: complex) -> None:
    """Paint the bare head, lit as a dome with raised cheeks and sunken eyes."""
    skull = spline(symmetric(-0.95, -0.92 - 0.55j, -0.6 - 1.05j, -1.22j))
    head = canvas.mask(np.append(face.jaw, skull[::-1]))
    cheeks = [ellipse(side * 0.55 + 0.42j - 0.05j * face.smile, 0.2, 0.15) for side in (-1, 1)]
    blush = canvas.mask(cheeks, 8)
    sockets = canvas.mask([ellipse(upper.mean() - 0.02j, 0.22, 0.13) for upper, _ in face.lids], 5)
    forehead = canvas.mask(ellipse(-0.55j + 0.2 * light, 0.4, 0.2), 11)

    height = 55 * blur(head, 17) + 10 * blur(head, 5) + 5 * blush - 3 * sockets
    lit = relief(height, light)
    shadow = 0.55 * (1 - blur(head, 9)) - 0.5 * np.minimum(lit, 0) + 0.25 * sockets
    highlight = 0.55 * lit + 0.35 * forehead
    colour = mix(skin, skin * WARM_SHADOW, shadow)
    colour = mix(colour, skin**0.65, highlight)
    colour = mix(colour, skin * rgb("#ffaaa8"), 0.42 * blush)
    canvas.paint(head, colour)


def _nose(canvas: Painting, face: Face, skin: np.ndarray, light: complex) -> None:
    """Paint the nose by light and shade alone, with nostrils and a shine on its tip."""
    tip = face.nose_tip
    wing = face.nose[-1].real
    crest = spline(symmetric(face.nose[0], tip - 0.7 * wing - 0.06j, tip - 0.09j))
    bulb = canvas.mask(np.append(face.nose, crest[::-1]))
    ridge = ribbon(spline([-0.02j, tip / 2, tip]), 0.09, 0.12, 0.19)
    lit = relief(5 * canvas.mask(ridge, 4.5) + 4 * blur(bulb, 3), light)
    underside = canvas.mask(ribbon(face.nose + 0.02j, 0.02, 0.08, 0.02), 2.2)
    canvas.shade(0.6 * underside * (1 - bulb), WARM_SHADOW)
    canvas.shade(0.2 * blur(bulb, 2), rgb("#f0b0a8"))
    canvas.shade(-0.75 * lit, WARM_SHADOW)
    canvas.paint(0.4 * lit, skin**0.7)
    rim = np.concatenate([crest[5:0:-1], face.nose, crest[-2:-7:-1]])
    canvas.shade(0.55 * canvas.mask(ribbon(rim, 0.01, 0.025, 0.015, 0.025, 0.01), 0.8), WARM_SHADOW)
    nostrils = [ellipse(face.nose[at] - 0.018j, 0.036, 0.016) for at in (STEPS + 3, 3 * STEPS - 3)]
    canvas.shade(0.7 * canvas.mask(nostrils, 0.8), WARM_SHADOW**2)
    canvas.paint(0.65 * canvas.mask(ellipse(tip, 0.045, 0.035), 2), skin**0.35)


def _eyes(canvas: Painting, face: Face, person: Person, gaze: float, light: complex) -> None:
    """Paint both eyes, looking `gaze` to the right, with their creases and lashes."""
    opening = canvas.mask([np.append(upper, lower[::-1]) for upper, lower in face.lids])
    centres = [upper[[0, -1]].mean() + gaze - 0.025j for upper, _ in face.lids]

    def discs(radius: float, offset: complex = 0, soft: float = 0) -> np.ndarray:
        """The mask of a disc in each eye, as far as the lids show it."""
        return opening * canvas.mask([ellipse(centre + offset, radius) for centre in centres], soft)

    iris = rgb(person.eyes)
    uppers = [upper for upper, _ in face.lids]
    creases = [ribbon(upper[4:-2] - 0.05j, 0, 0.018, 0) for upper in uppers]
    canvas.shade(0.5 * canvas.mask(creases, 0.8) + 0.4 * blur(opening, 1.5), WARM_SHADOW)
    canvas.paint(opening, WHITE * 0.96)
    canvas.paint(discs(0.108), iris * 0.55)
    canvas.paint(discs(0.082, 0.014j, 0.8), iris * 1.25)
    canvas.paint(discs(0.054), INK * 0.6)  # the pupil
    canvas.shade(0.4 * opening * canvas.mask([ribbon(upper, 0.07) for upper in uppers], 1.5), INK)
    canvas.paint(0.95 * discs(0.021, 0.042 * light.real - 0.03j), WHITE)  # the lamp's reflection
    canvas.paint(canvas.mask(ribbon(upper - 0.006j, 0.008, 0.028, 0.034, 0.02) for upper in uppers), INK)


def _brows(canvas: Painting, face: Face, person: Person) -> None:
    """Paint both brows, tapering outward."""
    boldness = 1.3 if person.style in ("crop", "swept") else 0.95
    widths = boldness * np.array([0.04, 0.07, 0.068, 0.062, 0.052, 0.036, 0.01])
    brows = [ribbon(brow, *widths) for brow in face.brows]
    canvas.paint(0.92 * canvas.mask(brows, 0.7), rgb(person.hair) * 0.72)


def _mouth(canvas: Painting, face: Face, skin: np.ndarray) -> None:
    """Paint the lips and, if they are parted, the tongue and teeth."""
    top, roof, floor, bottom = face.lips
    colour = skin * rgb("#e6a3a8")
    dimples = [ellipse(corner, 0.03) for corner in roof[[0, -1]]]
    canvas.shade(0.5 * canvas.mask([ribbon(bottom[10:-10] + 0.035j, 0, 0.06, 0), *dimples], 2.4), WARM_SHADOW)
    canvas.paint(canvas.mask(np.append(top, bottom[::-1]), 0.5), colour)
    canvas.shade(0.3 * canvas.mask(np.append(top, roof[::-1])), WARM_SHADOW)
    canvas.paint(0.5 * canvas.mask(ribbon((floor + bottom)[14:-14] / 2, 0, 0.03, 0), 1.2), colour**0.4)
    opening = canvas.mask(np.append(roof, floor[::-1]))
    canvas.paint(opening, colour * rgb("#704048"))
    is_open = abs(floor - roof).max() > 0.03
    if is_open:
        tongue = ellipse(floor[2 * STEPS], 0.15, 0.04)
        canvas.paint(opening * canvas.mask(tongue, 1), rgb("#c9666a"))
        teeth = ribbon(roof[3:-3], 0.06, 0.15, 0.16, 0.15, 0.06)
        canvas.paint(opening * canvas.mask(teeth, 0.5), WHITE * 0.97)
    canvas.paint(0.8 * canvas.mask(ribbon(roof, 0.018, 0.012, 0.018), 0.4), colour * 0.42)


def _glasses(canvas: Painting, face: Face, frames: np.ndarray, squareness: float, light: complex) -> None:
    """Paint glasses of the colour `frames`. A lens is a superellipse: oval at 2, and squarer above."""
    circle = ellipse(0, 1)
    lens = circle / (abs(circle.real) ** squareness + abs(circle.imag) ** squareness) ** (1 / squareness)
    eye = face.lids[1][0].real.mean()
    lenses = [side * (eye + 0.02) + 0.02j + 0.31 * lens.real + 0.24j * lens.imag for side in (-1, 1)]
    bridge = spline(symmetric(0.28 - eye - 0.03j, -0.07j))
    arms = [spline([side * (eye + 0.32) - 0.04j, side * 0.96 - 0.08j]) for side in (-1, 1)]
    # Each rim is two overlapping strokes, since one closed ribbon would leave a seam.
    rims = [half for outline in lenses for half in (outline[:28], np.append(outline[24:], outline[1:4]))]
    cover = canvas.mask(ribbon(curve, 0.04) for curve in (*rims, bridge, *arms))
    canvas.cast_shadow(cover, 2j - 2 * light, 1.8, 0.3)
    glints = [ribbon(outline.mean() + 0.15 + spline([0.1 - 0.25j, -0.1 + 0.25j]), 0.09) for outline in lenses]
    canvas.paint(canvas.mask(lenses) * (0.05 + 0.11 * canvas.mask(glints, 1.5)), WHITE)
    canvas.paint(cover, mix(frames, WHITE, 0.3 * relief(2 * blur(cover, 1), light)))


def draw(number: int, picture: int) -> Sample:
    """One picture of one person, both counted from zero."""
    person = PEOPLE[number]
    skin = rgb(person.skin)
    build = np.random.default_rng([2, number])  # draws the same in each of this person's pictures
    rng = np.random.default_rng([5, number, picture])
    face = shape_face(build, rng)
    light = np.exp(1j * rng.uniform(-3, -0.15))
    centre = complex(180 + rng.uniform(-22, 22), 172 + rng.uniform(-10, 10))
    scale = rng.uniform(76, 92)
    roll = rng.uniform(-0.26, 0.26)
    turn = complex(rng.uniform(-0.27, 0.27), rng.uniform(-0.1, 0.1))
    pose = scale * np.exp(1j * roll)

    backdrop = scenery.room if rng.random() < 0.6 else scenery.out_of_focus
    pixels = backdrop(rng, SHAPE, *WALLS[rng.integers(len(WALLS))])
    head = Painting(pixels, head_placement(face, centre, pose, build.uniform(0.92, 1.02), turn))
    # The shoulders follow only a little of the head's roll.
    body = Painting(pixels, lambda z: centre + 0.9j * pose + scale * np.exp(0.25j * roll) * (z - 0.9j))

    # From back to front.
    hair.paint_behind(head, build, person, light)
    _body(body, rng, skin, light)
    if person.style not in hair.OVER_THE_EARS:
        _ears(head, skin)
    _head(head, face, skin, light)
    if person.beard:
        hair.paint_beard(head, build, person, face, light)
    _nose(head, face, skin, light)
    _mouth(head, face, skin)
    gaze = rng.normal(-0.08 * turn.real, 0.01)  # back towards the camera
    _eyes(head, face, person, gaze, light)
    _brows(head, face, person)
    hair.paint_in_front(head, build, person, light)
    if person.glasses:
        _glasses(head, face, rgb(person.glasses), build.uniform(2, 3.5), light)

    labels = {
        "person": f"p{number + 1:02}",
        "glasses": "yes" if person.glasses else "no",
        "beard": "yes" if person.beard else "no",
    }
    name = f"{labels['person']}-{picture + 1}.jpg"
    return Sample(name, scenery.photograph(pixels, rng, uneven=0.04), head.locate(face.landmarks()), labels)


def samples() -> Iterator[Sample]:
    """Every picture of every person, in the order of their names."""
    for number in range(len(PEOPLE)):
        for picture in range(PICTURES_EACH):
            yield draw(number, picture)
