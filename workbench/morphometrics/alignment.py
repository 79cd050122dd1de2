"""From specimens to shape variables: reflect, estimate missing points, superimpose and slide."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.data.example import Example, State
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.mirror_images import find_mirrored_shapes, hands_are_distinct
from workbench.morphometrics import sliding, superimposition
from workbench.morphometrics.specimens import Specimens, some_of
from workbench.morphometrics.splines import with_gaps_estimated
from workbench.morphometrics.units import Lengths, square_points

FEWEST_POINTS = 3  # two points have no shape, and fix no spline
NO_VARIATION = 1e-20  # a variance of shape that is only rounding

_CRITERIA = {"bending": "bending energy", "procrustes": "Procrustes distance"}


@dataclass(frozen=True)
class Alignment:
    """Specimens as shapes. Points are (row, column), as everywhere."""

    specimens: Specimens
    scheme: Scheme  # of the landmarks that some specimen has
    shapes: np.ndarray  # (specimens, landmarks, 2): from centroid size 1, in the tangent space at the mean
    sizes: np.ndarray  # (specimens,) centroid sizes in `unit`; NaN where a scale is lacking
    unit: str
    reflected: np.ndarray  # (specimens,) whether each was a mirror image
    estimated: np.ndarray  # (specimens, landmarks): whether each point was missing
    edges: np.ndarray  # (edges, 2) indices of the landmarks that a drawing joins
    notes: tuple[str, ...]

    @property
    def mean(self) -> np.ndarray:
        """The mean shape (landmarks, 2)."""
        return self.shapes.mean(axis=0)

    @property
    def variables(self) -> np.ndarray:
        """The shapes as rows (specimens, 2 × landmarks)."""
        return self.shapes.reshape(len(self.shapes), -1)

    def require_variation(self) -> None:
        """Refuse to go on with specimens that all have one shape."""
        if self.variables.var(axis=0).sum() < NO_VARIATION:
            raise WorkbenchError("The specimens all have the same shape, so there is nothing to analyse.")

    def size_notes(self) -> list[str]:
        """What a reader of the sizes should know."""
        unknown = [key for key, size in zip(self.specimens.keys, self.sizes, strict=True) if np.isnan(size)]
        if not unknown:
            return []
        return [f"Sizes are in {self.unit}, and unknown where there is no such scale: {some_of(unknown)}."]

    def as_examples(self) -> list[Example]:
        """The shapes as annotations under `scheme`, with their labels. They have no scale and no mirroring."""
        kept = self.scheme.positions_in(self.specimens.scheme)
        return [
            # An estimate is nobody's observation, so it goes as a proposal.
            Example(each.key, shape, np.where(gaps, State.PROPOSED, each.states[kept]), each.labels)
            for each, shape, gaps in zip(self.specimens.examples, self.shapes, self.estimated, strict=True)
        ]


def with_shape(specimens: Specimens, estimate: bool = True) -> Specimens:
    """Those with enough points to have a shape: all of them, or half if the rest are to be estimated."""
    if not specimens.examples:
        return specimens
    points = square_points(specimens.examples)
    known = np.isfinite(points[..., 0])
    landmarks = known.any(axis=0).sum()
    if landmarks < FEWEST_POINTS:
        raise WorkbenchError(f"A shape needs {FEWEST_POINTS} or more landmarks, and there are {landmarks}.")
    fewest = max(FEWEST_POINTS, landmarks / 2) if estimate else landmarks
    sparse = known.sum(axis=1) < fewest
    extents = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).sum(axis=1)
    specimens = specimens.without(
        sparse, "with too many missing points" if estimate else "with missing points"
    )
    return specimens.without(extents[~sparse] == 0, "with every point in one place")


def align_specimens(
    specimens: Specimens,
    sliders: np.ndarray | None = None,
    slide: Literal["bending", "procrustes", "none"] = "bending",
    recentre: bool = False,
    find_mirrored: bool = True,
) -> Alignment:
    """Align specimens that `with_shape` has passed. `sliders` and `recentre` are as in the sliding module."""
    specimens.require(1)
    points = square_points(specimens.examples)
    present = np.isfinite(points[..., 0]).any(axis=0)
    scheme = specimens.scheme
    notes = []
    if not present.all():
        names = np.array(scheme.names)
        notes.append(f"Landmarks that every specimen lacks were left out: {some_of(names[~present])}.")
        scheme = scheme.with_landmarks(names[present].tolist())
        points = points[:, present]

    points, reflected = of_one_hand(specimens, points, find_mirrored, notes)
    estimated = np.isnan(points[..., 0])
    if estimated.any():
        points = with_gaps_estimated(points)
        notes.append(
            f"{estimated.sum()} missing point(s) were estimated by thin-plate spline from the mean shape, in"
            f" {_named(specimens, estimated.any(axis=1))}."
        )

    aligned, mean = superimposition.superimpose(points)
    sliders = _among(present, sliders)
    if len(sliders) and slide != "none":
        aligned, mean = sliding.slide(aligned, mean, sliders, slide, recentre)
        notes.append(f"{len(sliders)} semilandmarks slid by {_CRITERIA[slide]}.")
        if not recentre:
            drift = len(mean) * aligned.mean(axis=1).var(axis=0).sum()
            share = drift / max(aligned.var(axis=0).sum(), NO_VARIATION)
            notes.append(
                f"As in geomorph, shapes were not centred again after sliding. Their centroids' movement is"
                f" {share:.0%} of the variance, which recentre=true removes."
            )

    lengths = Lengths.of(specimens.examples)
    return Alignment(
        specimens=specimens,
        scheme=scheme,
        shapes=superimposition.tangent_coordinates(aligned, mean),
        sizes=superimposition.centroid_sizes(points) * lengths.factors,
        unit=lengths.unit,
        reflected=reflected,
        estimated=estimated,
        edges=np.unique(np.sort(np.vstack([scheme.edges(), sliders[:, :2], sliders[:, 1:]])), axis=0),
        notes=tuple(notes),
    )


def of_one_hand(
    specimens: Specimens, points: np.ndarray, find_mirrored: bool, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The points with mirror images reflected, and a mask of those. It adds to `notes`."""
    marked = np.array([example.mirrored for example in specimens.examples])
    found = np.zeros_like(marked)
    if find_mirrored:
        as_marked = superimposition.mirror_images(points, marked)
        found = find_mirrored_shapes(as_marked)
        if found.any() and not hands_are_distinct(as_marked, found):
            notes.append(
                "These may be mirror images of the rest, or may just bend the other way, and were left as they"
                f" are; mark any that is mirrored: {_named(specimens, found)}."
            )
            found = np.zeros_like(marked)
    for which, sentence in (
        (marked & ~found, "Marked as mirrored, and reflected"),
        (found & ~marked, "Not marked as mirrored, but plainly mirror images of the rest, and so reflected"),
        (
            found & marked,
            "Marked as mirrored, but plainly of the same hand as the rest, and so not reflected",
        ),
    ):
        if which.any():
            notes.append(f"{sentence}: {_named(specimens, which)}.")
    return superimposition.mirror_images(points, marked ^ found), marked ^ found


def _named(specimens: Specimens, which: np.ndarray) -> str:
    return some_of(specimens.examples[index].key for index in np.flatnonzero(which))


def _among(present: np.ndarray, sliders: np.ndarray | None) -> np.ndarray:
    """The sliders whose three points are all present, counted among the present points."""
    if sliders is None:
        return np.zeros((0, 3), dtype=np.intp)
    return (np.cumsum(present) - 1)[sliders[present[sliders].all(axis=1)]]
