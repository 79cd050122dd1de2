"""SLEAP's CSV tables: a row an instance, a row a point, or a row a frame."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from workbench.api import AnnotationFile, BadRecord, Format, Record, Row, State
from workbench_builtins.formats.columns import NO_SCORE, TABLES, VIDEO_COLUMNS, check_not_summary

_INSTANCE = re.compile(r"(inst[0-9]+|track_[0-9]+)\.(?=.+\.[xy]$)")
_ANALYSIS = re.compile(r"\.[0-9]{3}_(.+)\.analysis$")  # labels.000_VIDEO.analysis.csv


def is_sleap_header(cells: list[str]) -> bool:
    """Whether headings, in lower case, are those of one of SLEAP's tables."""
    return "frame_idx" in cells and (
        {"node", "x", "y"} <= {*cells} or any(cell.endswith(".x") for cell in cells)
    )


class SleapTable(Format):
    """SLEAP's CSV tables. Rows with a score are a network's, and are read as proposals."""

    name = "sleap"
    suffixes = TABLES
    partial = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has frame_idx and SLEAP's nodes."""
        return file.header(is_sleap_header) is not None

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each instance."""
        header = file.header(is_sleap_header)
        if header is None:
            raise file.refusal("lacks the frame_idx column and the nodes of a SLEAP table")
        table = _Table(file, header)
        rows = list(file.rows(header))
        if "video_idx" in table.at and table.video is None:
            chosen = file.choose_point_set(list(dict.fromkeys(table.cell(row, "video_idx") for row in rows)))
            rows = [row for row in rows if table.cell(row, "video_idx") == chosen]
        return _without_superseded(table.by_point(rows) if "node" in table.at else table.by_instance(rows))


def _without_superseded(records: Iterator[Record]) -> list[Record]:
    """The records that have any point, less each prediction of a track that a person labelled in that frame."""
    filled = [record for record in records if not all(math.isnan(x) for x, _ in record.points)]
    labelled = {(each.image, each.frame, each.object) for each in filled if each.object and not each.states}
    return [
        each for each in filled if not (each.states and (each.image, each.frame, each.object) in labelled)
    ]


class _Table:
    """Where a table keeps each thing."""

    def __init__(self, file: AnnotationFile, header: Row) -> None:
        self._file = file
        self._header = header
        self.at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
        self.video = next(
            (self.at[name] for name in (*VIDEO_COLUMNS, "image", "filename") if name in self.at), None
        )
        named = _ANALYSIS.search(file.path.stem)
        self._own_video = named[1] if named else ""

    def cell(self, row: Row, name: str) -> str:
        """The row's text under a heading, in any case."""
        return row.cell(self.at.get(name.casefold()))

    def by_instance(self, rows: list[Row]) -> Iterator[Record]:
        """Records from columns such as nose.x, or inst0.nose.x where a row has several instances."""
        nodes = defaultdict(list)
        for cell in self._header.cells:
            if cell.casefold().endswith(".x"):
                prefix = match[0] if (match := _INSTANCE.match(cell)) else ""
                nodes[prefix].append(cell[len(prefix) : -len(".x")])
        for row in rows:
            for prefix, names in nodes.items():
                with self._file.record(f"line {row.line}"):
                    record = self._record(row, prefix)
                    record.names = names
                    for name in names:
                        cells = (self.cell(row, f"{prefix}{name}.{axis}") for axis in "xy")
                        record.points.append(self._file.point(*cells))
                    scores = [
                        "instance.score",
                        f"{prefix}score",
                        *(f"{prefix}{name}.score" for name in names),
                    ]
                    if self._is_scored(row, scores):
                        record.states = [State.PROPOSED] * len(names)
                    yield record

    def by_point(self, rows: list[Row]) -> Iterator[Record]:
        """Records from a row a node. Where no track tells instances apart, a node seen again starts another."""
        instances: dict[tuple[object, ...], list[dict[str, Row]]] = defaultdict(lambda: [{}])
        for row in rows:
            owner = [
                self.cell(row, name) for name in ("frame_idx", "track", "instance_idx", "instance_score")
            ]
            run = instances[row.cell(self.video), *owner]
            if self.cell(row, "node") in run[-1]:
                run.append({})
            run[-1][self.cell(row, "node")] = row
        for nodes in (nodes for run in instances.values() for nodes in run):
            first = next(iter(nodes.values()))
            with self._file.record(f"line {first.line}"):
                record = self._record(first)
                record.names = list(nodes)
                record.points = [
                    self._file.point(self.cell(row, "x"), self.cell(row, "y")) for row in nodes.values()
                ]
                if any(self._is_scored(row, ["score", "instance_score"]) for row in nodes.values()):
                    record.states = [State.PROPOSED] * len(nodes)
                yield record

    def _record(self, row: Row, prefix: str = "") -> Record:
        if len(row.cells) > self._header.width:
            raise BadRecord(f"the row has {len(row.cells)} cells under {len(self._header.cells)} headings")
        check_not_summary(self._file, row.cell(0))
        track = self.cell(row, f"{prefix}track") or (prefix[:-1] if prefix.startswith("track") else "")
        return Record(
            row.cell(self.video) or self._own_video,
            where=f"line {row.line}",
            frame=self._file.count(self.cell(row, "frame_idx"), "the frame"),
            object="" if track.casefold() in NO_SCORE else track,
        )

    def _is_scored(self, row: Row, columns: list[str]) -> bool:
        return any(self.cell(row, name).casefold() not in NO_SCORE for name in columns)
