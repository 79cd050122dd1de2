"""Checks of annotation formats."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from workbench.contracts.formats import Format
from workbench.data.example import Example
from workbench.errors import PluginError, WorkbenchError
from workbench.io.read.sources import open_set
from workbench.io.write.export import export_set
from workbench.testing.harness import check, images, require


def _name(example: Example) -> str:
    """A name for an example that stays the same if a format copies its image to another folder."""
    return Path(example.key.image).stem


@check
def check_round_trip(format: Format) -> None:
    """What the format writes can be read back, and writing twice gives the same."""
    with TemporaryDirectory() as scratch:
        original = replace(images(), root=Path(shutil.copytree(images().root, Path(scratch, "images"))))
        target = original.root if format.per_image else original.root / f"points{format.suffixes[0]}"
        if format.bundle:
            target = Path(scratch, "bundle")
        written = []
        for _ in range(2):
            export_set(original, target, format.name)
            written.append({path: path.read_bytes() for path in Path(scratch).rglob("*") if path.is_file()})
        require(
            written[0] == written[1],
            "Writing the same records twice gave different files; leave out times and chance.",
        )
        read = {_name(example): example.points for example in open_set(target, format=format.name)}
    for example in original:
        points = read.get(_name(example), np.zeros((0, 2)))
        require(
            points.shape == example.points.shape
            and np.allclose(points, example.points, rtol=0, atol=format.precision),
            f"The points of {example.key} did not come back within `precision`. Records hold (x, y), in order.",
        )


@check
def check_refuses_rubbish(format: Format) -> None:
    """A file that is not in the format is refused with a message, and not with a traceback."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, f"rubbish{format.suffixes[0]}")
        for content in (b"", b"1\n", b"no, landmarks\nin = here\n", bytes(range(256))):
            path.write_bytes(content)
            with suppress(WorkbenchError):
                try:
                    open_set(path, format=format.name)
                except PluginError as error:
                    remedy = "Parse each record inside `file.record`, or raise `file.refusal(...)`."
                    raise AssertionError(f"{error} {remedy}") from error
