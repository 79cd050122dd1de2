"""The contract of an annotation format.

A format parses and prints records in its file's own coordinates, and declares what those mean.
The core finds the images, converts the coordinates, and reports what is wrong or was not kept.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from workbench.contracts.annotation_file import AnnotationFile, Point
from workbench.contracts.component import Component
from workbench.data.example import LIKELY, State
from workbench.data.scheme import Contour, Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.likelihood import chance_of_being_near
from workbench.geometry.pose import object_size


class Holds(Flag):
    """What a format can keep, besides the positions of complete sets of points."""

    NOTHING = 0
    NAMES = auto()
    PATHS = auto()
    MIRROR_PAIRS = auto()
    MISSING = auto()
    STATES = auto()
    FRAMES = auto()
    OBJECTS = auto()
    OBJECT_NAMES = auto()
    LABELS = auto()
    SCALE = auto()
    UNIT = auto()
    CURVES = auto()
    MIRRORED = auto()
    ASPECT = auto()


class RecordRun(NamedTuple):
    """One individual's proposals in m frames of a video. An hour of them is too many to give as records."""

    frames: np.ndarray  # (m,)
    points: np.ndarray  # (m, n, 2) as (x, y) in the file's convention; NaN where there is none
    columns: dict[str, np.ndarray]  # (m, n) each, as in `Record.columns`
    doubt: np.ndarray | None = None  # (m,)

    def take(self, rows: np.ndarray) -> "RecordRun":
        """The run in some of its frames, given a mask or their places."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        doubt = None if self.doubt is None else self.doubt[rows]
        return RecordRun(self.frames[rows], self.points[rows], columns, doubt)


@dataclass
class Record:
    """One object as a file has it. Points are (x, y) in the file's convention, NaN where missing."""

    image: str  # as the file names it; if empty, `frame` counts through the images beside the file
    points: list[Point] = field(default_factory=list)  # none for an image that is not yet annotated
    where: str = ""  # for messages, such as "line 12"
    names: list[str] | None = None  # of the points, if the record rather than the file gives them
    states: list[State] | None = None  # by default, placed or missing
    frame: int = 0
    object: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    scale: float | None = None  # a pixel's width, in `unit`
    unit: str = ""
    mirrored: bool = False
    curves: list[list[Point]] = field(default_factory=list)
    doubt: float | None = None
    size: tuple[int, int] | None = None  # the image's (width, height): as a file states it, or for a writer
    # A value for each point, by name. Reading keeps `likelihood` and `radius90`, which are NaN where unknown,
    # and a fit's `status` and `flag`.
    columns: dict[str, Sequence[Any]] = field(default_factory=dict)
    aspect: float = 1.0  # a pixel's height over its width
    plane: dict[str, int] = field(default_factory=dict)  # channel, slice and time in a hyperstack, from 0
    foreign: str = ""  # details that only this format uses; the project keeps them for its writer
    source: Path | None = None  # the image's own file, for a writer
    run: RecordRun | None = None  # from a reader: the record stands for all of these frames

    def box(self) -> tuple[float, float, float, float]:
        """The left, top, width and height that the points span."""
        present = [point for point in self.points if not math.isnan(point[0])] or [(0, 0)]
        xs, ys = zip(*present, strict=True)
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)

    def likelihoods(self) -> np.ndarray:
        """What a writer gives as the points' likelihoods or scores (n,): 1 for a person's, and NaN for no point.

        A proposal that has no likelihood gets one from its radius, or from its doubt, or else an even chance.
        """
        points = np.array(self.points, float).reshape(-1, 2)
        is_proposed = np.equal(self.states or State.PLACED, State.PROPOSED)
        chances = np.where(is_proposed, np.array(self.columns.get("likelihood", np.nan), float), 1)
        if np.isnan(chances).any() and np.isfinite(points).any():
            by_radius = chance_of_being_near(self.columns.get("radius90", np.nan), object_size(points))
            by_doubt = chance_of_being_near(np.nan if self.doubt is None else self.doubt, 100)  # a percentage
            for estimate in (by_radius, by_doubt, LIKELY):
                chances = np.where(np.isnan(chances), estimate, chances)
        return np.where(np.isnan(points[:, 0]), np.nan, chances)

    def with_run(self, run: RecordRun) -> "Record":
        """A copy that stands for all of a run, which has at least one frame. Its own points are the first frame's."""
        first = next(replace(self, run=run).frame_by_frame())
        return replace(first, run=run)

    def frame_by_frame(self) -> Iterator["Record"]:
        """The record itself, or a record for each frame of its run."""
        if (run := self.run) is None:
            yield self
            return
        for index, frame in enumerate(run.frames):
            yield replace(
                self,
                frame=int(frame),
                points=run.points[index].tolist(),
                states=[State.PROPOSED] * run.points.shape[1],
                columns=self.columns | {name: values[index].tolist() for name, values in run.columns.items()},
                doubt=None if run.doubt is None else float(run.doubt[index]),
                run=None,
            )


class Format(Component):
    """A kind of annotation file."""

    kind = "format"
    suffixes: ClassVar[tuple[str, ...]]  # in lower case; the first is the one written
    holds: ClassVar[Holds] = Holds.NOTHING
    own_labels: ClassVar[tuple[str, ...]] = ()  # labels that it keeps even without Holds.LABELS
    own_details: ClassVar[str] = ""  # what it puts in `Record.foreign`, in words
    native: ClassVar[bool] = False  # the workbench's own table: always upright, and first for its suffix
    per_image: ClassVar[bool] = False  # each image has a file of its own, which is named after it
    bundle: ClassVar[bool] = False  # written as a folder that has its own copies of the images
    folder_form: ClassVar[str] = ""  # the bundle that is written in its place when a folder is asked for
    # Without Holds.FRAMES: the folder beside the file in which the core saves annotated frames as pictures.
    frame_folder: ClassVar[str] = ""
    # `fit` may hand it records that are kept on disk, with their `columns` and without their images' sizes.
    streams: ClassVar[bool] = False
    partial: ClassVar[bool] = False  # a record may lack some landmarks, and names those that it has
    ordered_curves: ClassVar[bool] = False  # every record has the same curves, in the same order
    y_up: ClassVar[bool] = False  # y is the height less the row
    first_pixel: ClassVar[float] = 0  # the x and y of the first pixel's centre
    # Its program may find a frame by the clock, and so number the frames of an uneven video otherwise.
    seeks_by_time: ClassVar[bool] = False
    relative: ClassVar[bool] = False  # x and y are shares of the width and height
    # Whether x and y are in the image's own units, where it has any.
    calibrated: ClassVar[Literal["never", "usually", "perhaps"]] = "never"
    precision: ClassVar[float] = 0.01  # pixels that writing may move a point by

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether a file with one of the suffixes is in this format."""
        return True

    @abstractmethod
    def read(self, file: AnnotationFile) -> Iterable[Record]:
        """The file's records. Parse each inside `file.record`, so that a bad one spares the rest."""

    def write(self, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str] | None:
        """Write records that hold only what `holds` allows. A format that only reads leaves this out.

        It may return sentences for the user. A bundle's `path` is an empty folder.
        """
        raise WorkbenchError(f"The format '{self.name}' can be read but not written.")

    def proposal_form(self, path: Path) -> str:
        """The format, if any, that is written at `path` in place of this one for fits and for a video's tracks."""
        return ""

    def check_target(self, path: Path, videos: int, images: int) -> None:
        """Refuse, before `fit` does its work, to hold this many `images`, of which `videos` have several frames."""

    def check_video(self, video: Path, frames: int) -> None:
        """Refuse, before `fit` does its work, to hold points in this many frames of a video or stack."""

    @classmethod
    def keeps_path(cls, scheme: Scheme, path: Contour) -> bool:
        """Whether writing keeps one of the scheme's paths."""
        return Holds.PATHS in cls.holds

    @classmethod
    def can_write(cls) -> bool:
        """Whether the format defines `write`."""
        return cls.write is not Format.write
