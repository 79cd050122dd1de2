"""What `workbench.analyse` returns: findings that can be shown in a notebook, and saved."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.analysing.report import overview, write_report
from workbench.analysing.saving import DPI, PrintSize, chosen, save_chart
from workbench.contracts.analysis import Analysis, Findings

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False, kw_only=True)
class AnalysisResult(Findings):
    """What `workbench.analyse` found. `result["name"]` is one of its values, as `--json` gives it.

    Attributes
    ----------
    headline : str
        A sentence that answers the question.
    tables, figures : dict
        By name, with the main one first.
    notes : sequence of str
        What was assumed of the data, and what a reader must know.
    census : Census
        How many specimens were placed, accepted or left out.
    methods : str
        A paragraph for a paper, which says what was done.
    """

    analysis: Analysis
    source: str  # the name of the annotations

    def to_dataframe(self, name: str = "") -> "pandas.DataFrame":
        """The table of that name, or else the main one."""
        return chosen(self.tables, "table", name).to_dataframe()

    def save_figure(
        self,
        path: str | PathLike[str],
        name: str = "",
        *,
        width: float | None = None,
        height: float | None = None,
        dpi: int = DPI,
    ) -> None:
        """Write the figure of that name, or else the main one, as SVG, PDF or PNG.

        `width` and `height` are in millimetres. With only one, the figure keeps its proportions.
        """
        save_chart(chosen(self.figures, "figure", name), Path(path), PrintSize(width, height, dpi))

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write every figure, table and note as one HTML file, with a methods paragraph."""
        write_report(Path(path), self.source, self.analysis, self)

    def _repr_html_(self) -> str:
        return overview(self)
