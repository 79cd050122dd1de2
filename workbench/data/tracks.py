"""Individuals that were followed through a video, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench.data.example import Example, Key, State
from workbench.data.notebook import tracks_as_html
from workbench.data.scheme import Scheme

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Where each individual's landmarks are in each frame of a video, a stack or a run of stills.

    Where an individual has no fit in a frame, its numbers are NaN and its status is "".

    Attributes
    ----------
    root : Path
        The folder that `images` are named from.
    scheme : Scheme
        The n landmarks. `scheme.names` has their names.
    images : tuple of str
        The file of each frame. For a video they are all the same.
    frames : array (frames,) of int
        The number of each frame in its file, from 0.
    names : tuple of str
        The name of each individual. A lone one may be called "".
    points : array (frames, individuals, n, 2)
        As (row, column), in pixels. A hidden point has its best guess.
    likelihood : array (frames, individuals, n)
        The chance that each point shows, and is within a tenth of the object's size of its true place.
    radius90 : array (frames, individuals, n)
        The radius, in pixels, that should hold the true point nine times in ten.
    doubt : array (frames, individuals)
        The mean of `radius90`, as a percentage of the object's size.
    mirrored : array (frames, individuals) of bool
        Whether the individual shows as the mirror image of the model's object.
    status, flag, predicted : arrays (frames, individuals) of str
        The fit's status; why a person should look at it, if at all; and its class, if the model knows classes.
    """

    root: Path
    scheme: Scheme
    images: tuple[str, ...]
    frames: np.ndarray
    names: tuple[str, ...]
    points: np.ndarray
    likelihood: np.ndarray
    radius90: np.ndarray
    doubt: np.ndarray
    mirrored: np.ndarray
    status: np.ndarray
    flag: np.ndarray
    predicted: np.ndarray

    @classmethod
    def empty(
        cls, root: Path, scheme: Scheme, images: tuple[str, ...], frames: np.ndarray, names: tuple[str, ...]
    ) -> "Tracks":
        """Tracks in which no individual has a fit yet. Their maker fills the arrays in place."""
        shape = (len(frames), len(names))
        return cls(
            root,
            scheme,
            images,
            frames,
            names,
            points=np.full((*shape, len(scheme), 2), np.nan),
            likelihood=np.full((*shape, len(scheme)), np.nan),
            radius90=np.full((*shape, len(scheme)), np.nan),
            doubt=np.full(shape, np.nan),
            mirrored=np.zeros(shape, bool),
            status=np.full(shape, "", object),
            flag=np.full(shape, "", object),
            predicted=np.full(shape, "", object),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return (
            f"<Tracks: {len(self)} frames, {len(self.names)} individuals, {len(self.scheme)} landmarks;"
            f" {np.count_nonzero(self.flag != '')} flagged>"
        )

    def _repr_html_(self) -> str:
        return tracks_as_html(self)

    def to_dataframe(self) -> "pd.DataFrame":
        """The table that `fit --track` writes, with a row for each point. `x` is the column and `y` the row."""
        from workbench.io.write.proposals import fits_as_dataframe, fits_of

        return fits_as_dataframe(self.root, self.scheme, fits_of(self))

    def save(self, path: str | Path, format: str | None = None, overwrite: bool = False) -> None:
        """Write the file that `fit --track` would.

        Parameters
        ----------
        path : str or Path
            The file, whose suffix chooses the format: `.csv` for the native table, or `.slp` for SLEAP.
        format : str, optional
            The format's name, such as "dlc-predictions", where the suffix does not tell.
        overwrite : bool
            Whether to replace a file that may hold a person's work.
        """
        from workbench.io.write.proposals import fits_of, save_fits

        save_fits(self.root, self.scheme, fits_of(self), Path(path), format, overwrite)

    def fitted(self) -> Iterator[tuple[int, int]]:
        """The (frame, individual) indices that have a fit, frame by frame."""
        return ((index, individual) for index, individual in np.argwhere(self.status != "").tolist())

    def example(self, index: int, individual: int) -> Example:
        """One individual in one frame, by their indices in the arrays, as an example with proposed points."""
        at = index, individual
        points = self.points[at]
        return Example(
            Key(self.images[index], int(self.frames[index]), self.names[individual]),
            points,
            np.where(np.isnan(points[:, 0]), State.UNPLACED, State.PROPOSED),
            mirrored=bool(self.mirrored[at]),
            doubt=float(self.doubt[at]),
            radius90=tuple(self.radius90[at].tolist()),
            likelihood=tuple(self.likelihood[at].tolist()),
            status=self.status[at],
            flag=self.flag[at],
        )
