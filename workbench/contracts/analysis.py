"""The contract of an analysis: annotations and typed options give values, tables, figures and notes.

A result is plain data, so one command, one report and one panel serve every analysis.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, is_dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from workbench.contracts.component import Component
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.morphometrics.alignment import Alignment, align_specimens, with_shape
from workbench.morphometrics.anova import Term
from workbench.morphometrics.sliding import find_sliders
from workbench.morphometrics.specimens import Census, Specimens
from workbench.parallel import Progress, silent
from workbench.plotting.shapes import Deformation

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import MouseEvent
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure


class Refers(Enum):
    """What an option's text names, so that a panel can offer choices and a command can guard its inputs."""

    LABEL = auto()
    VARIABLE = auto()
    LANDMARK = auto()
    FILE = auto()
    SOURCE = auto()


LabelName = Annotated[str, Refers.LABEL]
"""The type of an option that names a label. The window offers the project's labels, and the field's `examples`."""

VariableName = Annotated[str, Refers.LABEL, Refers.VARIABLE]
"""The type of an option that names a `Variable`. The window offers the labels, the measurements and size."""

LandmarkName = Annotated[str, Refers.LANDMARK]
"""The type of an option that names a landmark. The window offers the scheme's."""

FileName = Annotated[str, Refers.FILE]
"""The type of an option that names a file to read. The window lets the user pick it, and no output replaces it."""

SourceName = Annotated[str, Refers.SOURCE]
"""The type of an option that names other annotations, which `Study.open` opens: a pass, folder, project or file."""


@dataclass(frozen=True)
class Study:
    """What an analysis is given: the annotations, the means to read more, and where to report its progress."""

    images: ImageSet  # its images may be absent
    open: Callable[[str], ImageSet]  # the annotations that a `SourceName` option names
    progress: Progress = silent  # call it with the share done and a few words; it raises if the user cancels
    # The labels that a table with a row for each image gives to the examples, from a `FileName` option.
    read_labels: Callable[[str], Mapping[Key, Mapping[str, str]]] = field(default=lambda path: {})


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers under a header. NaN is an empty cell."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    detail: bool = False  # data to go on with rather than to read: saved, but not printed

    def records(self) -> list[dict[str, Any]]:
        """Each row by the names of its columns, as suits JSON."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def to_dataframe(self) -> "pandas.DataFrame":
        """The table for pandas."""
        import pandas

        return pandas.DataFrame(list(self.rows), columns=list(self.header))

    @classmethod
    def of_terms(cls, title: str, terms: Sequence[Term]) -> "Table":
        """An ANOVA table."""
        return cls(title, [each.name for each in fields(Term)], [astuple(term) for term in terms])

    @classmethod
    def of_specimens(cls, title: str, specimens: Specimens, columns: Mapping[str, Any]) -> "Table":
        """A row a specimen: its key, its value in each of `columns`, and its labels."""
        header = ["image", "frame", "object", *columns]
        labels = specimens.label_names
        rows = [
            [*example.key, *values, *(example.labels.get(name, "") for name in labels)]
            for example, *values in zip(specimens.examples, *columns.values(), strict=True)
        ]
        titles = [f"label_{name}" if name in header else name for name in labels]
        return cls(title, [*header, *titles], rows, detail=True)


@dataclass(frozen=True)
class Marks:
    """What lies where on a drawn figure: the specimens of each scatter, and the shapes of each plot.

    If a `Chart` returns them, a click in the window opens the specimen there, or shows the shape.
    """

    specimens: Mapping["PathCollection", Sequence[Key]] = field(default_factory=dict)  # a key for each mark
    shapes: Mapping["Axes", Callable[[float, float], Deformation]] = field(default_factory=dict)  # at x, y

    @classmethod
    def of_scores(
        cls,
        drawn: Mapping["PathCollection", np.ndarray],
        specimens: Specimens,
        shapes: Mapping["Axes", Callable[[float, float], Deformation]] | None = None,
    ) -> "Marks":
        """The marks of what `draw_scores` returned."""
        keys = specimens.keys
        return cls(
            {artist: [keys[index] for index in which] for artist, which in drawn.items()}, shapes or {}
        )

    def specimen_at(self, event: "MouseEvent") -> Key | None:
        """The specimen whose mark is under the mouse; the nearest, where marks overlap."""
        hits = []
        for artist, keys in self.specimens.items():
            for index in artist.contains(event)[1].get("ind", ()):
                centre = artist.get_offset_transform().transform(np.asarray(artist.get_offsets())[index])
                hits.append((math.dist(centre, (event.x, event.y)), keys[index]))
        return min(hits)[1] if hits else None

    def shape_at(self, event: "MouseEvent") -> Deformation | None:
        """The shape that the place under the mouse stands for."""
        if (
            event.inaxes is None
            or event.inaxes not in self.shapes
            or event.xdata is None
            or event.ydata is None
        ):
            return None
        return self.shapes[event.inaxes](event.xdata, event.ydata)


@dataclass(frozen=True)
class Chart:
    """A figure that can be drawn any number of times, in any theme and at any size.

    `draw` gets an empty matplotlib figure, and may return `Marks`. `inches` is its width and height when the user
    asks for no other size.
    """

    title: str
    draw: Callable[["Figure"], Marks | None]
    inches: tuple[float, float] = (7.0, 4.5)


@dataclass(frozen=True, repr=False)
class Findings:
    """The result of an analysis. Tables and figures go by short names, and the first of each is the main one.

    `findings["name"]` is one of its `values`, as JSON holds it.
    """

    census: Census
    # First the answer to the question, with its p, and then at most a sentence or two more.
    headline: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)  # whatever JSON can hold, and arrays
    tables: Mapping[str, Table] = field(default_factory=dict)
    figures: Mapping[str, Chart] = field(default_factory=dict)
    notes: Sequence[str] = ()
    annotations: ImageSet | None = None  # points that are the main output, in place of the first table
    methods: str = ""  # a paragraph for a paper that says exactly what was done
    references: Sequence[str] = ()  # the works that it cites

    def __repr__(self) -> str:
        parts = {"Values": self.values, "Tables": self.tables, "Figures": self.figures}
        listed = [f"{kind}: {', '.join(names)}." for kind, names in parts.items() if names]
        return "\n".join(filter(None, [self.headline, str(self.census), *self.notes, " ".join(listed)]))

    def __getitem__(self, name: str) -> Any:
        return self.summary()[name]

    def summary(self) -> dict[str, Any]:
        """The values, the counts of specimens and all that is in words, as JSON holds them. NaN becomes None."""
        words = {"headline": self.headline, "methods": self.methods, "references": self.references}
        return _plain({**words, **self.values, "specimens": self.census.summary(), "notes": self.notes})


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Key):
        return str(value)
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Analysis(Component):
    """A question put to annotations. Its fields are its options, and `run` answers it.

    One class serves the window, the `analyse` command and `workbench.analyse`.
    """

    kind = "analysis"
    needs_tracks: ClassVar[bool] = False
    """Whether it follows objects through the frames of a video. The window then offers it first for one."""
    proposals: bool = Field(
        False, title="Include proposals", description="Also use a model's points that no one has reviewed."
    )

    @abstractmethod
    def run(self, study: Study) -> Findings:
        """Answer it, or raise a WorkbenchError that says why these annotations cannot."""

    def specimens(self, images: ImageSet) -> Specimens:
        """The examples to use. Narrow them with `without`, which keeps the count of those left out."""
        return Specimens.of(images, self.proposals)

    @classmethod
    def options_for_checks(cls, images: ImageSet, folder: Path) -> dict[str, Any]:
        """Values for the options that it cannot run without, for `workbench.testing` to check it on `images`.

        It may write a file into `folder`. The checks themselves fill an empty option that names a label or a source.
        """
        return {}

    @classmethod
    def options_naming(cls, *what: Refers) -> list[str]:
        """The options whose text names one of these things."""
        return [
            name for name, option in cls.model_fields.items() if any(each in option.metadata for each in what)
        ]


class ShapeAnalysis(Analysis):
    """An analysis of Procrustes shapes, with the options that say how they are aligned.

    Its `run` begins with `self.align(self.specimens(study.images))`.
    """

    slide: Literal["bending", "procrustes", "none"] = Field(
        "bending",
        title="Slide to lessen",
        description="What semilandmarks slide to lessen: bending energy or Procrustes distance.",
    )
    sliders: FileName = Field(
        "",
        title="Sliders file",
        description="geomorph's table of the points that slide, in place of the scheme's curves.",
    )
    recentre: bool = Field(
        True,
        title="Recentre after sliding",
        description="Centre and scale shapes again after sliding. Turn it off to match geomorph.",
    )
    missing: Literal["estimate", "omit"] = Field(
        "estimate",
        title="Missing points",
        description="Whether to estimate missing points, or leave their specimens out.",
    )
    reflect: Literal["auto", "marked"] = Field(
        "auto", description="Whether to reflect any plain mirror image, or only specimens marked as mirrored."
    )

    def specimens(self, images: ImageSet) -> Specimens:
        """The examples to use, which have enough points to have a shape."""
        return with_shape(super().specimens(images), self.missing == "estimate")

    def align(self, specimens: Specimens) -> Alignment:
        """Their shapes and sizes. Leave specimens out first, so that they do not sway the mean."""
        sliders = find_sliders(specimens.scheme, self.sliders)
        alignment = align_specimens(specimens, sliders, self.slide, self.recentre, self.reflect == "auto")
        if "slide" in self.model_fields_set and self.slide != "none" and not len(sliders):
            note = "Nothing slid, since no point is a semilandmark; add a curve, or give the option 'sliders' a table."
            return replace(alignment, notes=(*alignment.notes, note))
        return alignment
