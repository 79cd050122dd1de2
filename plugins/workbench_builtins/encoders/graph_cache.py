"""A transformer's graph, kept in the user's cache, since making it takes a second at every start."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from workbench.api import Arrays


def cached_graph(tensors: Arrays, sha256: str, taps: Sequence[int], quantised: bool) -> bytes:
    """The serialised graph of `graph.Transformer`, for the `tensors` of the file that has this checksum.

    One that is damaged, or of other weights or code, is made anew.
    """
    inputs = zlib.crc32(Path(__file__).with_name("graph.py").read_bytes() + repr((sha256, taps)).encode())
    path = user_cache_path("aam-workbench", appauthor=False) / f"graph-{'int8' if quantised else 'float32'}"
    with suppress(OSError), path.open("rb") as file:
        check = file.read(4)
        graph = file.read()
        if check == zlib.crc32(graph, inputs).to_bytes(4):
            return graph

    from workbench_builtins.encoders.graph import Transformer  # most of that second is its import

    graph = Transformer(tensors, quantised).serialised(taps)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zlib.crc32(graph, inputs).to_bytes(4) + graph)
    return graph
