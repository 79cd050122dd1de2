"""What a project's model learns from besides the project's own examples."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

from workbench.data.image_set import ImageSet
from workbench.data.project import FILE_NAME
from workbench.errors import WorkbenchError
from workbench.io.read.sources import open_set

log = logging.getLogger("workbench")


@dataclass(frozen=True)
class OtherWork:
    """Other projects, which are read where they lie, and the examples that a loaded model kept."""

    sources: tuple[Path, ...] = ()
    kept: ImageSet | None = None

    def digest(self) -> tuple[object, ...]:
        """What changes when the work does. A source counts as changed whenever its file is."""
        files = [(each.name, each.stat().st_mtime_ns if each.exists() else 0) for each in self.sources]
        kept = [each.points.tobytes() for each in self.kept or ()]
        return (*files, *kept)

    def joined_to(self, own: ImageSet, most: int | None = None) -> ImageSet:
        """A project's examples with those of the other work, of which at most `most` from each. This reads images.

        What cannot be used, such as a project on a disk that is away, is left out with a warning.
        """
        joined = own
        kept = [self.kept] if self.kept else []
        sources: list[Path | ImageSet] = [*self.sources, *kept]
        for source in sources:
            try:
                other = (open_set(source) if isinstance(source, Path) else source).annotated()
                stride = math.ceil(len(other) / most) if most and len(other) else 1
                joined = joined.joined_with(other.subset(other.examples[::stride]))
            except WorkbenchError as error:
                log.warning("The model learns without %s. %s", name_of(source), error)
        return joined


def name_of(source: Path | ImageSet) -> str:
    """What a source is called. Projects mostly have one name, so their folders tell them apart."""
    return source.parent.name if isinstance(source, Path) and source.name == FILE_NAME else source.name
