"""Tables that were made from a TPS file keep its numbers, in which y counts from the bottom."""

from contextlib import suppress

import numpy as np

from workbench.api import AnnotationFile, Record, WorkbenchError
from workbench_builtins.formats.tps import Tps

_ROUNDING = 1e-3  # of a specimen's largest coordinate: a table may give fewer digits than the TPS file


def follow_tps_beside(file: AnnotationFile, records: list[Record]) -> None:
    """If most records have the numbers of a TPS file in their folder, read them as that is read, and say so.

    They then also get its scale, and its name for an image that they name otherwise.
    """
    filled = [record for record in records if np.isfinite(record.points).any()]
    paths = sorted(file.path.parent.glob("*.[tT][pP][sS]")) if filled and not file.options.flip_y else []
    specimens: list[Record] = []
    for path in paths:
        with suppress(WorkbenchError):  # its faults are reported if it is read for its own sake
            specimens += Tps().read(AnnotationFile(path, file.options))
    specimens = [each for each in specimens if len(each.points) == len(filled[0].points)]
    twins = _twins([record for record in filled if len(record.points) == len(filled[0].points)], specimens)
    if len(twins) <= len(filled) / 2:
        return
    matched = {id(record) for record, _, _ in twins}
    if any(is_scaled for *_, is_scaled in twins) and len(matched) < len(filled):
        if not file.on_images:
            return
        stray = next(record for record in filled if id(record) not in matched)
        raise file.unrelated(
            f"has a TPS file's coordinates times their scale, and {stray.image} is in no TPS file"
        )
    for record, specimen, is_scaled in twins:
        record.points = specimen.points if is_scaled else record.points
        record.scale = record.scale or specimen.scale
        if not file.has_image(record.image) and file.has_image(specimen.image):
            record.image = specimen.image
    file.settle(flip_y=True)
    file.notes.append(
        f"{file.path.name} has the numbers of a TPS file beside it, so its y counts from the bottom."
    )


def _twins(records: list[Record], specimens: list[Record]) -> list[tuple[Record, Record, bool]]:
    """Each record that has a specimen's numbers, that specimen, and whether they were multiplied by its scale."""
    if not specimens:
        return []
    from scipy.spatial import KDTree

    def flat(some: list[Record]) -> np.ndarray:
        return np.nan_to_num(np.array([each.points for each in some]).reshape(len(some), -1))

    plain = flat(specimens)
    scales = np.array([each.scale or 1 for each in specimens])
    own = flat(records)
    distances, nearest = KDTree(np.vstack([plain, plain * scales[:, None]])).query(own, p=np.inf)
    twins = []
    for index in np.flatnonzero(distances <= _ROUNDING * np.abs(own).max(axis=1)):
        is_scaled, place = divmod(int(nearest[index]), len(specimens))
        twins.append((records[index], specimens[place], bool(is_scaled and scales[place] != 1)))
    return twins
