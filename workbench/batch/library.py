"""The library's calls for many images and for videos: `Model.fit_all` and `workbench.track`."""

import logging
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from workbench.batch.engine import engine_for
from workbench.batch.fit_run import ALL_FRAMES, FitRun
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.data.images import natural_order
from workbench.data.scheme import Scheme
from workbench.data.tracks import Tracks
from workbench.errors import WorkbenchError
from workbench.io.read.sources import list_images
from workbench.io.write.proposals import WrittenFit, fits_as_dataframe, save_fits
from workbench.model.fit import Fit
from workbench.model.model import Model
from workbench.parallel import Progress, silent

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("workbench")

Images = str | Path | ImageSet | Iterable[str | Path] | Iterable[np.ndarray]
"""A file or a folder, several of them, a set, or pictures as arrays."""

Objects = int | Literal["all"] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    """What `Model.fit_all` found: a `Fit` for each object of each image, in order. Index it, or loop over it.

    Attributes
    ----------
    keys : list of Key
        The `image`, `frame` and `object` of each fit.
    points : array (count, n, 2)
        As (row, column), with semilandmarks evenly spaced, as in the table.
    likelihood : array (count, n)
        The chance that each point shows, and is within a tenth of the object's size of its true place.
    faults : list of str
        A sentence for each image that could not be read or fitted.

    Examples
    --------
    >>> fits = model.fit_all(images[:2])
    >>> fits
    <Fits: 2 objects in 2 images, of which 0 are not ok>
    >>> fits.save("fits.csv")
    """

    root: Path  # the folder that the images are named from
    scheme: Scheme
    faults: list[str]
    _fits: Sequence[Fit]
    _written: Sequence[WrittenFit]

    def __len__(self) -> int:
        return len(self._fits)

    def __iter__(self) -> Iterator[Fit]:
        return iter(self._fits)

    def __getitem__(self, index: int) -> Fit:
        return self._fits[index]

    def __repr__(self) -> str:
        images = len({key[:2] for key in self.keys})
        marked = sum(fit.status != "ok" for fit in self)
        faults = f"; {len(self.faults)} images failed" if self.faults else ""
        return f"<Fits: {len(self)} objects in {images} images, of which {marked} are not ok{faults}>"

    @property
    def keys(self) -> list[Key]:
        """The image, frame and object of each fit."""
        return [each.example.key for each in self._written]

    @property
    def points(self) -> np.ndarray:
        """Every fit's points, as (count, n, 2)."""
        return np.array([each.example.points for each in self._written])

    @property
    def likelihood(self) -> np.ndarray:
        """Every point's likelihood, as (count, n)."""
        return np.array([each.example.likelihood for each in self._written])

    def to_dataframe(self) -> "pd.DataFrame":
        """The table that the command `fit` writes, with a row for each point. `x` is the column and `y` the row."""
        return fits_as_dataframe(self.root, self.scheme, self._written)

    def save(self, path: str | Path, format: str | None = None, overwrite: bool = False) -> None:
        """Write the file that the command `fit` would.

        Parameters
        ----------
        path : str or Path
            The file, whose suffix chooses the format.
        format : str, optional
            The format's name, where the suffix does not tell.
        overwrite : bool
            Whether to replace a file that may hold a person's work.
        """
        save_fits(self.root, self.scheme, self._written, Path(path), format, overwrite)


def fit_all(
    model: Model,
    images: Images,
    objects: Objects = None,
    frames: range | slice | None = None,
    *,
    start: str | Path | None = None,
    pins: str | Path | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Fits:
    """The work of `Model.fit_all`, which describes it."""
    run, resume = _run_over(model, images, False, objects, frames, start, pins)
    with engine_for(model, resume, scheduler) as engine:
        results = list(run.results(engine, progress))
    _report(run)
    fits, written = zip(*results, strict=True)
    return Fits(run.root, model.scheme, run.faults, fits, written)


def track(
    model: Model,
    video: Images,
    objects: Objects = None,
    frames: range | slice | None = None,
    *,
    start: str | Path | None = None,
    pins: str | Path | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Tracks:
    """Follow each individual through a video, as the command `fit --track` does.

    If it is interrupted, the same call takes up where it stopped.

    Parameters
    ----------
    model : Model
        A trained model.
    video : str, Path, ImageSet or sequence
        One video or stack, or a run of stills: a folder, a list of files, or pictures as arrays.
    objects : int or "all", optional
        How many individuals there are, or "all" if they may come and go. By default it is one, unless a training
        image held several, or the starts and pins name more.
    frames : range or slice, optional
        The frames to track, counting from 0. By default, all of them.
    start, pins : str or Path, optional
        Tables of points to start from, and of a person's points to keep. Tracking runs both ways from their
        frames, and keeps their individuals' names.
    scheduler : str, optional
        The address of a Dask scheduler whose workers do the work.
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words.

    Returns
    -------
    Tracks
        Its `points` are (frames, individuals, n, 2), as (row, column).

    Raises
    ------
    WorkbenchError
        If the video cannot be read, or nothing is found in it.

    Examples
    --------
    >>> heart = workbench.open_set(workbench_samples.folder("heart"))
    >>> model = workbench.train(heart[:3], workbench.Recipe.preset("light"))
    >>> tracks = workbench.track(model, heart, frames=range(4))
    >>> tracks.points.shape[:2]
    (4, 1)
    >>> tracks.save("tracks.csv")
    """
    run, resume = _run_over(model, video, True, objects, frames, start, pins)
    films = run.films()
    if len(films) > 1:
        raise WorkbenchError(f"Tracks are of one video or one run of stills, and {len(films)} were given.")
    with engine_for(model, resume, scheduler) as engine:
        fits = [written for _, written in run.results(engine, progress)]
    _report(run)
    return _as_tracks(
        run.root, model.scheme, [films[0].task_at(at).key for at in range(films[0].length)], fits
    )


def _as_tracks(root: Path, scheme: Scheme, frames: Sequence[Key], fits: Sequence[WrittenFit]) -> Tracks:
    names = tuple(sorted({each.example.key.object for each in fits}, key=natural_order))
    numbers = np.array([key.frame for key in frames])
    tracks = Tracks.empty(root, scheme, tuple(key.image for key in frames), numbers, names)
    places = {key[:2]: place for place, key in enumerate(frames)}
    for fit in fits:
        example = fit.example
        at = places[example.key[:2]], names.index(example.key.object)
        tracks.points[at] = example.points
        tracks.likelihood[at] = example.likelihood
        tracks.radius90[at] = example.radius90
        tracks.doubt[at] = example.doubt
        tracks.mirrored[at] = example.mirrored
        tracks.status[at] = fit.status
        tracks.flag[at] = fit.flag
        tracks.predicted[at] = fit.predicted
    return tracks


def _run_over(
    model: Model,
    images: Images,
    track: bool,
    objects: Objects,
    frames: range | slice | None,
    start: str | Path | None,
    pins: str | Path | None,
) -> tuple[FitRun, Path | None]:
    """A run over what a caller gave, and the path under which it resumes. Arrays have none."""
    source = _as_set_or_paths(images)
    root = source.root.absolute() if isinstance(source, ImageSet) else Path.cwd()
    run = FitRun(model, root, track, _checked_objects(objects), _as_slice(frames))
    resume = None
    if not isinstance(source, ImageSet):
        resume = source[0]
        for path in list_images(source):
            run.add_file(path)
    else:
        own: dict[str, set[int]] = {}
        for example in source:
            own.setdefault(example.key.image, set()).add(example.key.frame)
        for name, numbers in own.items():
            if name in source.arrays:
                run.add_array(name, source.arrays[name])
            else:
                resume = root
                run.add_file(root / name, None if track else sorted(numbers))
    run.read_known(Path(start) if start else None, Path(pins) if pins else None)
    return run, resume


def _as_set_or_paths(images: Images) -> ImageSet | list[Path]:
    if isinstance(images, ImageSet):
        return images
    if isinstance(images, str | os.PathLike):
        return [Path(images)]
    items: list = list(images)
    if items and all(isinstance(each, str | os.PathLike) for each in items):
        return [Path(each) for each in items]
    return ImageSet.from_arrays(images if isinstance(images, np.ndarray) else items)


def _checked_objects(objects: Objects) -> Objects:
    if objects is None or objects == "all":
        return objects
    if not isinstance(objects, int | np.integer) or objects < 1:
        raise WorkbenchError(f'objects is a whole number from 1 up, or "all", and not {objects!r}.')
    return operator.index(objects)


def _as_slice(frames: range | slice | None) -> slice:
    if frames is None:
        return ALL_FRAMES
    is_rising = isinstance(frames, range | slice) and (frames.step is None or frames.step > 0)
    if not is_rising or (isinstance(frames, range) and min(frames.start, frames.stop) < 0):
        raise WorkbenchError(f"frames is a rising range or slice, such as range(100), and not {frames!r}.")
    return slice(frames.start, frames.stop, frames.step)


def _report(run: FitRun) -> None:
    """Log the images that failed, or raise if all of them did."""
    if not run.fitted:
        raise WorkbenchError(run.faults[0] if run.faults else "There are no frames to fit.")
    for fault in run.faults:
        log.warning("%s", fault)
