"""Telling coordinates that are not pixels: those that were aligned, normalised or multiplied by a scale."""

from collections.abc import Iterator

import numpy as np

from workbench.contracts.annotation_file import AnnotationFile, Unplaceable
from workbench.contracts.formats import Format, Record
from workbench.data.example import State
from workbench.io.read.gaps import Markers
from workbench.io.read.keys import Keyed
from workbench.io.read.locating import ImageFinder

# Points that keep within this share of every image's longer side, at the origin's corner, are taken for millimetres
# or the like. If it were larger, a small specimen that really lies in that corner would be refused more often.
_CORNER = 0.06
# A specimen lies on its image if more than this share of its points do. Of a centred shape, a quarter do.
_INSIDE = 0.4


def check_not_fractions(file: AnnotationFile, format: Format, records: list[Record]) -> None:
    """Refuse coordinates that all lie between -1 and 1."""
    if format.relative or not file.on_images:
        return
    fractions = 0
    for value in (value for record in records for point in record.points for value in point):
        if abs(value) > 1:
            return
        if 0 < abs(value) < 1:
            fractions += 1
    if fractions > 2:  # more than one point's worth
        raise file.unrelated("has coordinates that are not pixels: all lie between -1 and 1")


def check_fit_images(
    file: AnnotationFile, format: Format, finder: ImageFinder, keyed: Keyed, markers: Markers
) -> None:
    """Refuse a person's points that crowd into a corner of every image, or that miss every one."""
    if format.relative or file.states_stated or not file.on_images or file.options.units == "pixels":
        return

    def specimens() -> Iterator[tuple[np.ndarray, int]]:
        """The points (n, 2) of each, and its image's longer side. Images are opened only as far as is needed."""
        for key, record in keyed:
            xy = np.array(record.points, float).reshape(-1, 2)
            xy = xy[np.isfinite(xy).all(axis=1) & ~np.isin(xy[:, 0], list(markers.certain))]
            # A file that states its image's size is checked against that instead.
            is_judged = len(xy) > 2 and State.PROPOSED not in (record.states or ()) and not record.size
            if is_judged and (header := finder.header(key.image)):
                yield xy, max(header.rows, header.columns)

    if next(specimens(), None) is None:
        return
    if all(np.abs(xy).max() <= _CORNER * side for xy, side in specimens()):
        if not any((xy % 0.5).any() for xy, _ in specimens()):  # clicks fall on whole and half pixels
            return
        cause = (
            f"all lie within {max(np.abs(xy).max() for xy, _ in specimens()):.3g} of a corner of their images"
        )
    elif not format.native and all(_share_inside(xy, side) <= _INSIDE for xy, side in specimens()):
        cause = "most lie outside their images"
    else:
        return
    raise Unplaceable(
        f"{file.path.name} has coordinates that are not pixels: {cause}, as if they had been scaled or aligned"
        " (`analyse` takes them as they are; so does --units pixels).",
        "units",
    )


def _share_inside(xy: np.ndarray, side: int) -> float:
    return float(((xy >= -1) & (xy <= side + 1)).all(axis=1).mean())
