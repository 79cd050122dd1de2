"""The contract of an analysis: annotations and typed options give values, tables, figures and notes.

A result is plain data, so one command, one report and one panel serve every analysis.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, is_dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from workbench.contracts.component import Component
from workbench.data.example import Key
from workbench.data.image_set import ImageSet
from workbench.morphometrics.alignment import Alignment, align_specimens, with_shape
from workbench.morphometrics.anova import Term
from workbench.morphometrics.drawing import Deformation
from workbench.morphometrics.sliding import find_sliders
from workbench.morphometrics.specimens import Census, Specimens
from workbench.parallel import Progress, silent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import MouseEvent
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

__all__ = [
    "Analysis",
    "Chart",
    "FileName",
    "Findings",
    "LabelName",
    "Marks",
    "ShapeAnalysis",
    "SourceName",
    "Study",
    "Table",
]


class Refers(Enum):
    """What an option's text names, so that a panel can offer choices and a command can guard its inputs."""

    LABEL = auto()
    FILE = auto()
    SOURCE = auto()


LabelName = Annotated[str, Refers.LABEL]
FileName = Annotated[str, Refers.FILE]
SourceName = Annotated[str, Refers.SOURCE]


@dataclass(frozen=True)
class Study:
    """What an analysis is given."""

    images: ImageSet  # its images may be absent
    open: Callable[[str], ImageSet]  # the annotations that a `SourceName` option names
    progress: Progress = silent


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers under a header. NaN is an empty cell."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    detail: bool = False  # data to go on with rather than to read: saved, but not printed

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
    """What lies where on a drawn figure: the specimens of each scatter, and the shapes of each plot."""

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
    """A figure that can be drawn any number of times, in any theme."""

    title: str
    draw: Callable[["Figure"], Marks | None]  # on an empty figure
    inches: tuple[float, float] = (7.0, 4.5)


@dataclass(frozen=True)
class Findings:
    """The result of an analysis. Tables and figures go by short names, and the first of each is the main one."""

    census: Census
    headline: str = ""  # the finding, in a sentence or two
    values: Mapping[str, Any] = field(default_factory=dict)  # whatever JSON can hold, and arrays
    tables: Mapping[str, Table] = field(default_factory=dict)
    figures: Mapping[str, Chart] = field(default_factory=dict)
    notes: Sequence[str] = ()
    annotations: ImageSet | None = None  # points that are the main output, in place of the first table

    def __getitem__(self, name: str) -> Any:
        return self.summary()[name]

    def summary(self) -> dict[str, Any]:
        """The values, the counts of specimens and the notes, as JSON holds them. NaN becomes None."""
        return _plain({**self.values, "specimens": self.census.summary(), "notes": self.notes})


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
    """A question put to annotations."""

    kind = "analysis"
    proposals: bool = Field(False, description="Also use a model's points that no one has reviewed.")

    @abstractmethod
    def run(self, study: Study) -> Findings:
        """Answer it, or raise a WorkbenchError that says why these annotations cannot."""

    def specimens(self, images: ImageSet) -> Specimens:
        """The examples to use. Narrow them with `without`, which keeps the count of those left out."""
        return Specimens.of(images, self.proposals)

    @classmethod
    def options_naming(cls, *what: Refers) -> list[str]:
        """The options whose text names one of these things."""
        return [
            name for name, option in cls.model_fields.items() if any(each in option.metadata for each in what)
        ]


class ShapeAnalysis(Analysis):
    """An analysis of Procrustes shapes, with the options that say how they are aligned."""

    slide: Literal["bending", "procrustes", "none"] = Field(
        "bending", description="What semilandmarks slide to lessen: bending energy or Procrustes distance."
    )
    sliders: FileName = Field(
        "", description="geomorph's table of the points that slide, in place of the scheme's curves."
    )
    recentre: bool = Field(
        False, description="Centre and scale shapes again after sliding; geomorph does not."
    )
    missing: Literal["estimate", "omit"] = Field(
        "estimate", description="Whether to estimate missing points, or leave their specimens out."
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
            note = (
                "Nothing slid, since no point is a semilandmark; add a curve, or name a table with sliders."
            )
            return replace(alignment, notes=(*alignment.notes, note))
        return alignment
