"""Finding the image that an annotation file means, however it spells the name.

First it is decided which folder the file means, and then the name is looked for there. If that folder lacks the
image, the image is absent: its points never move to another specimen of the same name.
"""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbench.data.decoders import Header
from workbench.data.files import relative_path
from workbench.data.images import (
    find_images,
    frame_count,
    images_among,
    is_image_file,
    is_package,
    read_header,
)
from workbench.data.numbers import BadRecord
from workbench.errors import WorkbenchError

Parts = tuple[str, ...]  # a path's names, folded so that case and the encoding of accents do not matter
Index = dict[str, dict[Parts, set[str]]]  # images by file name, with and without its extension, and folder

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_WORD = re.compile(r"[^\W_]+")
# What CVAT, COCO, YOLO and StereoMorph call the folder that they keep next to that of the annotations.
_SISTER = re.compile(r"(images?|imgs?)([ _-].*)?|(train|val|test)[0-9]*", re.IGNORECASE)


class _Match(NamedTuple):
    image: str
    anchored: bool  # it is where the file says, or was chosen among several images of its name
    guessed: bool = False  # the folder that the file names is gone, and only the image's name led here


class ImageFinder:
    """Matches written names to images, as paths from `root`.

    `names` are the images, if they are known already; if `closed`, no other will do. In every method,
    `source` is the annotation file that the name is written in.
    """

    def __init__(self, root: Path, names: Sequence[str] | None = None, closed: bool = False) -> None:
        self.root = root
        self.absent: set[str] = set()  # what `find_all` was asked for in vain
        self.unreadable: dict[str, str] = {}  # images that are there but gave no header, and why
        self.guesses: dict[str, str] = {}  # folders that are gone, and where their images were found
        self.only = ""  # the image that the user gave for one file, whatever the file calls it
        self._given = names
        self._known = set(names or ())
        self._closed = closed
        self._bases: dict[Path, str] = {}
        self._places: dict[tuple[str, Path], tuple[set[Parts], bool]] = {}
        self._headers: dict[str, Header | None] = {}
        self._frames: dict[str, int] = {}

    @cached_property
    def names(self) -> Sequence[str]:
        """The images under the root or, if it has none, in a folder such as ../images."""
        names = find_images(self.root) if self._given is None else self._given
        if names or self._closed:
            return names
        sisters = [name for name in _listing(self.root.resolve().parent) if _SISTER.fullmatch(name)]
        return [
            f"../{sister}/{name}" for sister in sisters for name in find_images(self.root / ".." / sister)
        ]

    def header(self, image: str) -> Header | None:
        """An image's header, or None if it is absent or cannot be read."""
        if image not in self._headers:
            self._headers[image] = None
            try:
                self._headers[image] = read_header(self.root / image)
            except WorkbenchError as error:
                if _exists(self.root / image):
                    self.unreadable[image] = str(error).rstrip(".")
        return self._headers[image]

    def frames(self, image: str) -> int:
        """How many frames an image has; 0 if it is absent or cannot be read."""
        if image not in self._frames:
            self._frames[image] = 0
            with suppress(WorkbenchError):
                self._frames[image] = frame_count(self.root / image) if _exists(self.root / image) else 0
        return self._frames[image]

    def find(self, written: str, source: Path) -> str | None:
        """The image that is called `written`, or None if it is absent. Raises BadRecord if two could be."""
        match = self._search(written, source)
        return match.image if match else None

    def has(self, written: str, source: Path) -> bool:
        """Whether at least one image is called `written`."""
        try:
            return bool(written) and self.find(written, source) is not None
        except BadRecord:
            return True

    def path_of(self, written: str, source: Path) -> Path | None:
        """The file of the image that is called `written`; None if it is absent, or could be several."""
        with suppress(BadRecord):
            if image := self.find(written, source):
                return self.root / image
        return None

    def frames_of(self, written: str, source: Path) -> int:
        """`frames`, of the image that is called `written`."""
        with suppress(BadRecord):
            if image := self.find(written, source):
                return self.frames(image)
        return 0

    def namesake(self, source: Path) -> str:
        """The longest run of words in the file's name that is an image's name, or nothing.

        The other words may have no digits, or w1_2.txt would pass for a file of w1.
        """
        stem = source.stem
        if self.has(stem, source):
            return stem
        words = list(_WORD.finditer(stem))
        spans = [(first.start(), last.end()) for n, first in enumerate(words) for last in words[n:]]
        for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
            if not re.search("[0-9]", stem[:start] + stem[end:]) and self.has(stem[start:end], source):
                return stem[start:end]
        return ""

    def beside(self, source: Path) -> list[str]:
        """The images that a file may mean when it names none."""
        base = self._base(source)
        near = [name for name in self.names if (posixpath.dirname(name) or ".") == base]
        return list(self.names) if self._closed and not near else near

    def find_all(self, written: Iterable[str], source: Path) -> dict[str, str | BadRecord]:
        """The image of each name in one file, present or not, or the reason why that cannot be told."""
        names = list(dict.fromkeys(written))
        found: dict[str, str | BadRecord] = {}
        matches: dict[str, _Match] = {}
        for name in names:
            try:
                if match := self._search(name, source):
                    matches[name] = match
            except BadRecord as error:
                found[name] = error
        if self.only and len(names) == 1 and names[0] != source.name:
            return {names[0]: self.only}
        claims = defaultdict(list)
        for name, match in _consistent(matches).items():
            found[name] = match.image
            claims[match.image].append(name)
            if match.guessed and _folder(name) and _folder(match.image):
                self.guesses[posixpath.dirname(_normal(name))] = posixpath.dirname(match.image)
        for image, rivals in claims.items():
            if len({_folder(name) for name in rivals if _folder(name)}) > 1:
                for name in rivals:
                    if matches[name].guessed or not matches[name].anchored:
                        found[name] = BadRecord(f"'{name}' is one of several names that lead to {image}")
        for name in names:
            if name not in found:
                image = self._literal(name, source)
                found[name] = image
                # A file of an unknown kind is there, though it cannot be read.
                if self._closed or not _exists(self.root / image):
                    self.absent.add(image)
        return found

    def _search(self, written: str, source: Path) -> _Match | None:
        literal = self._literal(written, source)
        if is_package(literal) and _exists(self.root / literal):  # SLEAP's packages hold their own pictures
            return _Match(literal, anchored=True)
        if literal in self._known or (not self._closed and _is_image(self.root / literal)):
            return _Match(literal, anchored=True)
        name = _normal(written)
        written_folder = posixpath.dirname(name)
        last = "".join(_parts(name)[-1:])
        home = _parts(self._base(source))
        # A bare name of an image beside the file is the usual case. Settling it first avoids a search of every folder.
        if not written_folder and len(beside := self._index.get(last, {}).get(home, ())) == 1:
            return _Match(next(iter(beside)), anchored=True)
        if (written_folder, source.parent) not in self._places:
            self._places[written_folder, source.parent] = self._folders_meant(written_folder, source)
        folders, guessed = self._places[written_folder, source.parent]
        namesakes = self._index.get(last, {})
        candidates = {image: folder for folder in namesakes.keys() & folders for image in namesakes[folder]}
        if not candidates:
            return None
        best = _preferred(candidates, home, _WORD.findall(_fold(source.stem)), bare=not written_folder)
        if len(best) == 1:
            anchored = len(candidates) > 1 or candidates[best[0]] in (home, _folder(literal))
            return _Match(best[0], anchored, guessed)
        if guessed and len({candidates[image] for image in best}) > 1:
            return None
        raise BadRecord(f"'{written}' could be {best[0]} or {best[1]} (--images names the folder)", "images")

    def _folders_meant(self, written: str, source: Path) -> tuple[set[Parts], bool]:
        """The folders in which to look for names that begin with `written`, and whether that is a guess."""
        home = _parts(self._base(source))
        wanted = home
        if written:
            literal = self._literal(written, source)
            wanted = _parts(literal)
            outside = wanted[:1] == ("..",)
            if outside and not self._closed:
                inside = images_among(self.root / literal, _listing(self.root / literal))
                _add_to(self._index, (f"{literal}/{name}" for name in inside))
            # A folder that is really there is meant as written, unless the user has named another.
            if wanted in self._folders or (_exists(self.root / literal) and not (outside and self._closed)):
                return {wanted}, False
            # DeepLabCut and others count from the top of their project.
            for depth in reversed(range(len(home))):
                if (from_above := home[:depth] + _parts(written)) in self._folders:
                    return {from_above}, False
        # Climb from the file's folder until one has images in or under it, and look only there.
        for depth in reversed(range(len(home) + 1)):
            if near := {folder for folder in self._folders if folder[:depth] == home[:depth]}:
                break
        if not written and depth == len(home):
            return near, False
        shared = {folder: len(posixpath.commonprefix([folder[::-1], wanted[::-1]])) for folder in near}
        most = max(shared.values(), default=0)
        return {folder for folder in near if shared[folder] == most}, bool(written) and not most

    @cached_property
    def _index(self) -> Index:
        return _add_to({}, self.names)

    @cached_property
    def _folders(self) -> set[Parts]:
        return set(map(_parts, {posixpath.dirname(name) for name in self.names}))

    def _base(self, source: Path) -> str:
        """The way from the root to the file's folder."""
        if source.parent not in self._bases:
            self._bases[source.parent] = relative_path(source.parent, self.root)
        return self._bases[source.parent]

    def _literal(self, written: str, source: Path) -> str:
        """The path from the root that `written` spells, whether or not anything is there."""
        name = _normal(written)
        if _ABSOLUTE.match(name):
            # Looking at a path such as //host/share would open a connection.
            if not name.startswith("//") and _exists(Path(name)):
                return relative_path(Path(name), self.root)
            return re.sub(r"^([A-Za-z]):|^/+", r"\1", name)
        path = posixpath.normpath(posixpath.join(self._base(source), name))
        if not path.startswith("../"):
            return path
        if _exists(self.root / path):
            return relative_path(self.root / path, self.root)
        return name if self._closed else path


def _preferred(candidates: dict[str, Parts], home: Parts, words: list[str], bare: bool) -> list[str]:
    """Those images of one name that the file's own folder, or the words of its name, point to."""
    folders = set(candidates.values())
    above_all = {folder for folder in folders if all(other[: len(folder)] == folder for other in folders)}
    # The file train.json means the folder train.
    named = {folder for folder in folders if folder and folder[-1] in words}
    chosen = folders & {home} or named or (above_all if bare else None) or folders
    return sorted(image for image, folder in candidates.items() if folder in chosen)


def _consistent(matches: dict[str, _Match]) -> dict[str, _Match]:
    """The matches, less those that lead to another folder than the file's surer names do."""
    anchors = defaultdict(set)  # by written folder: where its images are known to be
    taken = set()  # folders that the file names correctly, so a guess must not lead to them
    for name, match in matches.items():
        if match.anchored:
            anchors[_folder(name)].add(_folder(match.image))
        if not match.guessed and _folder(name):
            taken.add(_folder(match.image))
    return {
        name: match
        for name, match in matches.items()
        if _folder(match.image) in anchors.get(_folder(name), [_folder(match.image)])
        and not (match.guessed and _folder(match.image) in taken)
    }


def _add_to(index: Index, images: Iterable[str]) -> Index:
    for image in images:
        *folder, name = _parts(image) or ("",)
        for spelling in (name, name.rpartition(".")[0] or name):
            index.setdefault(spelling, {}).setdefault(tuple(folder), set()).add(image)
    return index


def _normal(written: str) -> str:
    return posixpath.normpath(written.replace("\\", "/"))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _parts(path: str) -> Parts:
    return tuple(part.strip() for part in _fold(path).split("/") if part not in ("", "."))


def _folder(name: str) -> Parts:
    return _parts(_normal(name))[:-1]


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a name that is too long)


def _is_image(path: Path) -> bool:
    return _exists(path) and is_image_file(path)


def _listing(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except (OSError, ValueError):
        return []
