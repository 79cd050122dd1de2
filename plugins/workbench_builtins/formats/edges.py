"""Paths, from the lists of edges that some formats keep instead."""

from collections.abc import Iterable, Sequence

from workbench.api import BadRecord, Contour


def paths_from_edges(names: Sequence[str], edges: Iterable[tuple[int, int]]) -> tuple[Contour, ...]:
    """Join each edge to the one before it, where they meet."""
    runs: list[list[int]] = []
    for start, end in edges:
        if not (0 <= start < len(names) and 0 <= end < len(names)):
            raise BadRecord("a connection leads to a landmark that is not there")
        if start == end:
            continue
        if runs and runs[-1][-1] == start != runs[-1][0]:
            runs[-1].append(end)
        else:
            runs.append([start, end])
    return tuple(
        Contour(
            landmarks=tuple(names[i] for i in (run[:-1] if run[0] == run[-1] else run)),
            closed=run[0] == run[-1],
        )
        for run in runs
    )
