"""Finding the image that an annotation file means, however it spells the name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from workbench.data.files import relative_path
from workbench.data.images import find_images, is_image
from workbench.data.numbers import BadRecord

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def _parts(name: str) -> list[str]:
    return [part.strip() for part in unicodedata.normalize("NFC", name).casefold().split("/")]


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # such as a name that is too long
        return False


class ImageFinder:
    """Matches written names to images under `root`. If `closed`, only those in `names` will do."""

    def __init__(self, root: Path, names: Sequence[str] | None = None, closed: bool = False) -> None:
        self.root, self._names, self._closed = root, names, closed
        self.absent: set[str] = set()  # what `find_all` was asked for in vain
        self._bases: dict[Path, str] = {}

    @cached_property
    def names(self) -> Sequence[str]:
        return find_images(self.root) if self._names is None else self._names

    @cached_property
    def _known(self) -> set[str]:
        return set(self._names or ())

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Images by file name, with and without its extension."""
        index = defaultdict(list)
        for name in self.names:
            last = _parts(name)[-1]
            for spelling in {last, last.rpartition(".")[0]}:
                index[spelling].append(name)
        return index

    def base(self, folder: Path) -> str:
        if folder not in self._bases:
            self._bases[folder] = relative_path(folder, self.root)
        return self._bases[folder]

    def beside(self, folder: Path) -> list[str]:
        """The images that a file in `folder` may mean when it names none."""
        base = posixpath.normpath(self.base(folder))
        near = [name for name in self.names if (posixpath.dirname(name) or ".") == base]
        return near or [*self.names] * self._closed

    def literal(self, written: str, folder: Path) -> str:
        """The path from the root that `written` spells, whether or not an image is there."""
        name = posixpath.normpath(written.replace("\\", "/"))
        if not _ABSOLUTE.match(name):
            path = posixpath.normpath(posixpath.join(self.base(folder), name))
            if not path.startswith("../") or not _exists(self.root / path):
                return name if self._closed and path.startswith("../") else path
            return relative_path(self.root / path, self.root)
        # Looking at a path such as //host/share would open a connection.
        if not name.startswith("//") and _exists(Path(name)):
            return relative_path(Path(name), self.root)
        return re.sub(r"^([A-Za-z]):|^/+", r"\1", name)

    def find(self, written: str, folder: Path) -> str | None:
        """The image that a file in `folder` calls `written`, or None if it is absent."""
        literal = self.literal(written, folder)
        if literal in self._known or (
            not self._closed and is_image(literal) and _exists(self.root / literal)
        ):
            return literal
        name = posixpath.normpath(written.replace("\\", "/"))
        *folders, last = _parts(name)
        # Folders that are really there are meant as written. Others may date from another layout.
        real = bool(folders) and _exists((self.root / literal).parent)
        ranked = defaultdict(list)
        for candidate in self._by_name.get(last, ()):
            own = _parts(candidate)[:-1]
            shared = len(posixpath.commonprefix([own[::-1], folders[::-1]]))
            if own == _parts(literal)[:-1]:
                ranked[len(folders) + 1].append(candidate)
            elif shared == len(folders) or (not real and (shared == len(own) or _ABSOLUTE.match(name))):
                ranked[shared].append(candidate)
        if not ranked:
            return None
        best = ranked[max(ranked)]
        if len(best) > 1:
            raise BadRecord(f"'{written}' could be {best[0]} or {best[1]} (--images names the folder)")
        return best[0]

    def has(self, written: str, folder: Path) -> bool:
        try:
            return bool(written) and self.find(written, folder) is not None
        except BadRecord:
            return True

    def find_all(self, written: Sequence[str], folder: Path) -> dict[str, str | BadRecord]:
        """Each name's image, present or not. Names from different folders never share one."""
        found: dict[str, str | BadRecord] = {}
        claims = defaultdict(list)
        for name in dict.fromkeys(written):
            try:
                if (image := self.find(name, folder)) is None:
                    self.absent.add(image := self.literal(name, folder))
                found[name] = image
                claims[image].append(name)
            except BadRecord as error:
                found[name] = error
        for image, names in claims.items():
            if len(names) > 1:
                places = {name: _parts(self.literal(name, folder))[:-1] for name in names}
                if any(place != places[names[0]] for place in places.values()):
                    for name in names:
                        if places[name] != _parts(image)[:-1]:
                            found[name] = BadRecord(f"'{name}' is one of several names that lead to {image}")
        return found
