"""SLEAP's CSV tables: a row an instance, a row a point, or a row a frame."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from workbench.api import AnnotationFile, BadRecord, Format, Record, RecordRun, Row, State
from workbench_builtins.formats.columns import NO_SCORE, TABLES, VIDEO_COLUMNS, check_not_summary, score_in
from workbench_builtins.formats.long_tables import AlikeObjects, condensed

_INSTANCE = re.compile(r"(inst[0-9]+|track_[0-9]+)\.(?=.+\.[xy]$)")
_ANALYSIS = re.compile(r"\.[0-9]{3}_(.+)\.analysis$")  # labels.000_VIDEO.analysis.csv


def is_sleap_header(cells: list[str]) -> bool:
    """Whether headings, in lower case, are those of one of SLEAP's tables."""
    return "frame_idx" in cells and (
        {"node", "x", "y"} <= {*cells} or any(cell.endswith(".x") for cell in cells)
    )


def video_in_name(file: AnnotationFile) -> str:
    """The video that one of SLEAP's exports is named after; nothing if it has been renamed."""
    named = _ANALYSIS.search(file.path.stem)
    return named[1] if named else ""


class SleapTable(Format):
    """SLEAP's CSV tables. Rows with a score are a network's, and are read as proposals."""

    name = "sleap"
    suffixes = TABLES
    partial = True
    seeks_by_time = True

    def sniff(self, file: AnnotationFile) -> bool:
        """Whether the table has frame_idx and SLEAP's nodes."""
        return file.header(is_sleap_header) is not None

    def read(self, file: AnnotationFile) -> list[Record]:
        """A record for each instance."""
        header = file.header(is_sleap_header)
        if header is None:
            raise file.refusal("lacks the frame_idx column and the nodes of a SLEAP table")
        table = _SleapLayout(file, header)
        rows = table.rows()
        if "video_idx" in table.at and table.video is None:
            chosen = file.choose_point_set(list(dict.fromkeys(table.cell(row, "video_idx") for row in rows)))
            rows = [row for row in rows if table.cell(row, "video_idx") == chosen]
        return _without_superseded(table.by_point(rows) if "node" in table.at else table.by_instance(rows))


def _without_superseded(records: Iterator[Record]) -> list[Record]:
    """The records that have any point, less each prediction of a track that a person labelled in that frame."""
    every = list(records)
    labelled = defaultdict(set)
    for each in every:
        if each.object and not each.states and _has_points(each):
            labelled[each.image, each.object].add(each.frame)
    kept = []
    for record in every:
        corrected = labelled[record.image, record.object]
        if run := record.run:
            is_kept = np.isfinite(run.points).any(axis=(1, 2)) & ~np.isin(run.frames, list(corrected))
            kept += [record.with_run(run.take(is_kept))] if is_kept.any() else []
        elif _has_points(record) and not (record.states and record.frame in corrected):
            kept.append(record)
    return kept


def _has_points(record: Record) -> bool:
    return not all(math.isnan(x) for x, _ in record.points)


class _SleapLayout:
    """Where a table keeps each thing."""

    def __init__(self, file: AnnotationFile, header: Row) -> None:
        self._file = file
        self._header = header
        self.at = {cell.casefold(): index for index, cell in enumerate(header.cells)}
        self.video = next(
            (self.at[name] for name in (*VIDEO_COLUMNS, "image", "filename") if name in self.at), None
        )
        self._own_video = video_in_name(file)
        self._repeats: dict[int, AlikeObjects] = {}
        self._nodes = defaultdict(list)  # by the prefix of each instance that a row has
        for cell in header.cells:
            if cell.casefold().endswith(".x"):
                prefix = match[0] if (match := _INSTANCE.match(cell)) else ""
                self._nodes[prefix].append(cell[len(prefix) : -len(".x")])

    def rows(self) -> list[Row]:
        """The table's rows. Of a long track's predictions only a few may come, and `_with_repeats` adds the rest."""
        numbers = [index for name, index in self.at.items() if re.search(r"(^|[._])(x|y|score)$", name)]
        scores = [
            index
            for name, index in self.at.items()
            if re.search(r"(^|[._])score$", name) and "track" not in name
        ]
        if not scores or self._nodes.keys() - {""}:
            return list(self._file.rows(self._header))

        def is_proposal(objects: np.ndarray, _words: list[str]) -> np.ndarray:
            return np.isfinite(objects[..., scores]).any(axis=(1, 2))

        rows, self._repeats = condensed(
            self._file, self._header, self.at["frame_idx"], numbers, is_proposal, self.at.get("node")
        )
        return rows

    def _with_repeats(self, record: Record, first: Row, prefixes: list[str]) -> Record:
        """The record, standing also for the rows that were left out as repeats of it. `prefixes` head its columns."""
        alike = self._repeats.pop(first.line, None)
        if alike is None:
            return record
        unknown = np.full(next(iter(alike.numbers.values())).shape, np.nan)
        x, y, scores = (
            np.hstack(
                [alike.numbers.get(self.at.get(prefix.casefold() + name, -1), unknown) for prefix in prefixes]
            )
            for name in ("x", "y", "score")
        )
        return record.with_run(RecordRun(alike.frames, np.stack([x, y], axis=-1), {"likelihood": scores}))

    def cell(self, row: Row, name: str) -> str:
        """The row's text under a heading, in any case."""
        return row.cell(self.at.get(name.casefold()))

    def by_instance(self, rows: list[Row]) -> Iterator[Record]:
        """Records from columns such as nose.x, or inst0.nose.x where a row has several instances."""
        for row in rows:
            for prefix, names in self._nodes.items():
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
                        record.columns["likelihood"] = [
                            self._score(row, f"{prefix}{name}.score") for name in names
                        ]
                    yield self._with_repeats(record, row, [f"{name}." for name in names])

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
                    record.columns["likelihood"] = [self._score(row, "score") for row in nodes.values()]
                yield self._with_repeats(record, first, [""])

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

    def _score(self, row: Row, column: str) -> float:
        return score_in(self._file, self.cell(row, column))

    def _is_scored(self, row: Row, columns: list[str]) -> bool:
        return any(self.cell(row, name).casefold() not in NO_SCORE for name in columns)
