"""From specimens to shape variables: reflect, estimate missing points, superimpose and slide."""

from collections.abc import Mapping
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

FEWEST_POINTS = 3  # two points have no shape
NO_VARIATION = 1e-20  # a variance of shape that is only rounding

_SAME = 1e-3  # lengths that differ by a smaller share were made equal, and then rounded
_NEARLY = 0.05  # a share by which sliding moves an aligned shape's centroid and size, at most
_SIZES_LOST = (
    "These shapes have been superimposed already, so their centroid sizes say nothing of the specimens' sizes."
    " Use the original coordinates, or a label that holds the real sizes."
)
_REFERENCES = {
    "Rohlf and Slice, 1990": "Rohlf, F. J., and Slice, D. (1990). Extensions of the Procrustes method for the"
    " optimal superimposition of landmarks. Systematic Zoology 39, 40–59.",
    "Bookstein, 1989": "Bookstein, F. L. (1989). Principal warps: thin-plate splines and the decomposition of"
    " deformations. IEEE Transactions on Pattern Analysis and Machine Intelligence 11, 567–585.",
    "Bookstein, 1997": "Bookstein, F. L. (1997). Landmark methods for forms without landmarks: morphometrics of"
    " group differences in outline shape. Medical Image Analysis 1, 225–243.",
}
_CRITERIA = {"bending": "bending energy", "procrustes": "Procrustes distance"}


@dataclass(frozen=True)
class Alignment:
    """Specimens as Procrustes shapes, which `ShapeAnalysis.align` makes. Points are (row, column).

    Pass its `notes` on to the user, and begin a methods paragraph with its `methods`.
    """

    specimens: Specimens
    scheme: Scheme  # of the landmarks that some specimen has
    shapes: np.ndarray  # (specimens, landmarks, 2): from centroid size 1, in the tangent space at the mean
    sizes: np.ndarray  # (specimens,) centroid sizes in `unit`; NaN where a scale is lacking
    unit: str
    pixel_sizes: np.ndarray  # (specimens,) the same in pixel widths
    reflected: np.ndarray  # (specimens,) whether each was a mirror image
    estimated: np.ndarray  # (specimens, landmarks): whether each point was missing
    edges: np.ndarray  # (edges, 2) indices of the landmarks that a drawing joins
    notes: tuple[str, ...]
    methods: str  # how they were aligned, in sentences for a paper
    has_sizes: bool  # false if the points had been superimposed before, which leaves `sizes` meaningless

    @property
    def references(self) -> Mapping[str, str]:
        """The works that `methods` cites, by how it cites them."""
        return {cited: work for cited, work in _REFERENCES.items() if cited in self.methods}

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

    def real_sizes(self) -> np.ndarray:
        """`sizes`, or a WorkbenchError if they have no meaning."""
        if not self.has_sizes:
            raise WorkbenchError(_SIZES_LOST)
        return self.sizes

    def size_notes(self) -> list[str]:
        """What a reader of the sizes should know."""
        if np.isnan(self.sizes).any():
            unknown = _named(self.specimens, np.isnan(self.sizes))
            return [f"Sizes are in {self.unit}, and unknown where there is no such scale: {unknown}."]
        return [] if self.has_sizes else [_SIZES_LOST]

    def as_examples(self) -> list[Example]:
        """The shapes as annotations under `scheme`, with their labels. They have no scale and no mirroring."""
        kept = self.scheme.positions_in(self.specimens.scheme)
        return [
            # Nobody placed an estimated point, so it is marked as proposed.
            Example(each.key, shape, np.where(gaps, State.PROPOSED, each.states[kept]), each.labels)
            for each, shape, gaps in zip(self.specimens.examples, self.shapes, self.estimated, strict=True)
        ]


def with_shape(specimens: Specimens, estimate: bool = True) -> Specimens:
    """Those with enough points to have a shape: all of them, or half if the rest are to be estimated."""
    if not specimens.examples:
        return specimens
    points = specimens.points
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
    recentre: bool = True,
    find_mirrored: bool = True,
) -> Alignment:
    """Align specimens that `with_shape` has passed. `sliders` and `recentre` are as in the sliding module."""
    specimens.require(1)
    points = specimens.points
    present = np.isfinite(points[..., 0]).any(axis=0)
    scheme = specimens.scheme
    notes = []
    if not present.all():
        names = np.array(scheme.names)
        notes.append(f"Landmarks that every specimen lacks were left out: {some_of(names[~present])}.")
        scheme = scheme.with_landmarks(names[present].tolist())
        points = points[:, present]

    points, reflected = of_one_hand(specimens, points, find_mirrored, notes)
    steps = [f"{reflected.sum()} mirror image(s) were reflected."] if reflected.any() else []
    estimated = np.isnan(points[..., 0])
    if unlikely := sum(each.unlikely.sum() for each in specimens.examples if each.likelihood):
        notes.append(f"{unlikely} proposed point(s) are probably hidden or wrong, and count as missing.")
    if estimated.any():
        steps.append(
            f"{estimated.sum()} missing point(s) were estimated by thin-plate spline from the mean shape"
            " (Bookstein, 1989)."
        )
        points = with_gaps_estimated(points)
        notes.append(
            f"{estimated.sum()} missing point(s) were estimated by thin-plate spline from the mean shape, in"
            f" {_named(specimens, estimated.any(axis=1))}."
        )

    aligned, mean = superimposition.superimpose(points)
    steps.append(
        f"The configurations of {len(scheme)} points were superimposed by generalised Procrustes analysis at unit"
        " centroid size (Rohlf and Slice, 1990)."
    )
    sliders = _among(present, sliders)
    if len(sliders) and slide != "none":
        aligned, mean = sliding.slide(aligned, mean, sliders, slide, recentre)
        notes.append(f"{len(sliders)} semilandmarks slid by {_CRITERIA[slide]}.")
        steps.append(
            f"Of those points, {len(sliders)} were semilandmarks, which slid along their tangents for"
            f" {sliding.ROUNDS} rounds to lessen {_CRITERIA[slide]} (Bookstein, 1997); shapes were"
            f" {'' if recentre else 'not '}centred and scaled again after each round."
        )
        if not recentre:
            drift = len(mean) * aligned.mean(axis=1).var(axis=0).sum()
            share = drift / max(aligned.var(axis=0).sum(), NO_VARIATION)
            notes.append(
                f"As in geomorph, shapes were not centred again after sliding. Their centroids' movement is"
                f" {share:.0%} of the variance, which the option 'recentre' removes."
            )

    steps.append("The shapes were projected orthogonally into the tangent space at their mean.")
    lengths = specimens.lengths
    pixel_sizes = superimposition.centroid_sizes(points)
    return Alignment(
        specimens=specimens,
        scheme=scheme,
        shapes=superimposition.tangent_coordinates(aligned, mean),
        sizes=pixel_sizes * lengths.factors,
        unit=lengths.unit,
        pixel_sizes=pixel_sizes,
        reflected=reflected,
        estimated=estimated,
        edges=np.unique(np.sort(np.vstack([scheme.edges(), sliders[:, :2], sliders[:, 1:]])), axis=0),
        notes=tuple(notes),
        methods=" ".join(steps),
        has_sizes=not _were_superimposed(points * lengths.factors[:, None, None], aligned.var(axis=0).sum()),
    )


def _were_superimposed(points: np.ndarray, shape_variance: float) -> bool:
    """Whether points (specimens, landmarks, 2) in real lengths have been brought to one size by another program."""
    points = points[np.isfinite(points).all(axis=(1, 2))]
    if len(points) < 3 or shape_variance < NO_VARIATION:
        return False
    sizes = superimposition.centroid_sizes(points)
    size_spread = sizes.std() / sizes.mean()
    # Bookstein's coordinates hold two landmarks still, one or two units apart.
    still = points[0, np.ptp(points, axis=0).max(axis=1) < _SAME]
    has_baseline = len(still) == 2 and np.isclose(np.linalg.norm(still[1] - still[0]), (1, 2), _SAME).any()
    drift = np.sqrt(points.shape[1] * points.mean(axis=1).var(axis=0).sum()) / sizes.mean()
    # Procrustes shapes share their centre. The tangent projection leaves their sizes differing by about half
    # the squared distance from the mean, and sliding by a few percent more.
    allowed = max(shape_variance, _NEARLY if abs(sizes.mean() - 1) < _NEARLY else 0)
    is_centred = drift < _SAME or (drift < 2 * _NEARLY and abs(sizes.mean() - 1) < _NEARLY)
    return bool(size_spread < _SAME or has_baseline or (is_centred and size_spread < allowed))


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
