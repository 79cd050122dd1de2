"""A project: the examples of an image folder, in a file that saves every edit."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

from workbench.data.database import Database, ReadOnlyError, from_row, to_row
from workbench.data.example import Example, Key, in_order
from workbench.data.files import relative_path, replacing
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

SUFFIX = ".aamproj"
FILE_NAME = "landmarks" + SUFFIX

_SAVE = "REPLACE INTO examples VALUES (?, ?, ?, ?, ?, ?)"
_ONE = "FROM examples WHERE image = ? AND frame = ? AND object = ?"


class ConflictError(WorkbenchError):
    """Another window changed what an edit was about to change. The project has been reloaded."""


def _ways_to(root: Path, project: Path) -> dict[str, str]:
    """The settings by which a project file finds its image folder."""
    way = relative_path(root, project.parent)
    return {"relative root": way, "root": way if way == "." else str(root.resolve())}


class Project:
    """An open project. Read `scheme` and `examples` freely; change them only through `apply`."""

    root: Path
    scheme: Scheme
    examples: dict[Key, Example]
    sources: dict[str, str]  # digests of the annotation files taken in, by path from `root`

    def __init__(self, path: Path) -> None:
        self.path = Path(path).absolute()
        self._database = Database(self.path)
        try:
            self.reload()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(
        cls,
        path: Path,
        images: ImageSet,
        sources: Mapping[str, str] | None = None,
        blobs: Iterable[tuple[str, bytes]] = (),
    ) -> Self:
        """Make a new project file, whole or not at all."""
        if path.exists():
            raise WorkbenchError(f"{path} exists already; a project is never replaced.")
        settings = {"scheme": images.scheme.model_dump_json(), **_ways_to(images.root, path)}
        try:
            with (
                replacing(path) as draft,
                closing(Database(draft, create=True)) as database,
                database.transaction(write=True) as sql,
            ):
                sql.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())
                sql.executemany(_SAVE, map(to_row, images))
                sql.executemany("INSERT INTO sources VALUES (?, ?)", (sources or {}).items())
                sql.executemany("INSERT INTO blobs VALUES (?, ?)", blobs)
        except WorkbenchError as error:
            if not isinstance(cause := error.__cause__, OSError | sqlite3.OperationalError):
                raise
            reason = getattr(cause, "strerror", cause)
            raise ReadOnlyError(
                f"{path} cannot be written ({reason}); keep the project elsewhere."
            ) from error
        return cls(path)

    def reload(self) -> None:
        """Read the scheme and the examples from the file again."""
        with self._database.transaction() as sql:
            settings = dict(sql.execute("SELECT * FROM settings"))
            scheme = Scheme.model_validate_json(settings["scheme"])
            examples = in_order(from_row(row, len(scheme)) for row in sql.execute("SELECT * FROM examples"))
            self.sources = dict(sql.execute("SELECT * FROM sources"))
            places = [self.path.parent / settings[name] for name in ("relative root", "root")]
        self.scheme = scheme
        self.examples = {example.key: example for example in examples}
        # The relative way comes first, so that a copy of a whole study reads its own images. The absolute
        # one serves a project that has moved alone.
        folders = [place for place in places if place.is_dir()]
        self.root = next(filter(self._holds_images, folders), folders[0] if folders else places[-1])

    def _holds_images(self, folder: Path) -> bool:
        return any((folder / key.image).exists() for key in self.examples)

    def image_set(self) -> ImageSet:
        """The project as it is now. Later edits do not reach it."""
        sources = (self.path, *(self.root / name for name in self.sources))
        return ImageSet(self.root, self.scheme, tuple(self.examples.values()), self.root.name, sources)

    def apply(self, change: Change) -> None:
        """Save a change in one transaction, provided that the file still holds what the change expects."""
        scheme = self.scheme if change.scheme is None else change.scheme[1]
        with self._database.transaction(write=True) as sql:
            if expected := self._expected(sql, change):
                self._check_fit(change, scheme)
                if change.scheme is not None:
                    sql.execute("REPLACE INTO settings VALUES ('scheme', ?)", [scheme.model_dump_json()])
                for key, (_, after) in change.examples.items():
                    if after is None:
                        sql.execute(f"DELETE {_ONE}", key)
                    else:
                        sql.execute(_SAVE, to_row(after))
        if not expected:
            self.reload()
            raise ConflictError(
                f"Another window has changed {self.path.name}, so '{change.title}' was not saved;"
                " the project now shows that window's work."
            )
        self.scheme = scheme
        count = len(self.examples)
        self.examples.update((key, after) for key, (_, after) in change.examples.items() if after is not None)
        grown = len(self.examples) > count
        for key, (_, after) in change.examples.items():
            if after is None:
                self.examples.pop(key, None)
        if grown:
            self.examples = {example.key: example for example in in_order(self.examples.values())}

    def _expected(self, sql: sqlite3.Connection, change: Change) -> bool:
        """Whether the file holds what `change` takes as its starting point."""
        [text] = sql.execute("SELECT value FROM settings WHERE name = 'scheme'").fetchone()
        saved = Scheme.model_validate_json(text)
        if saved != self.scheme or (change.scheme is not None and saved != change.scheme[0]):
            return False
        # A new scheme gives new meaning to every example, including any that this window has not seen.
        if change.scheme is not None:
            examples = (from_row(row, len(saved)) for row in sql.execute("SELECT * FROM examples"))
            if {example.key: example for example in examples} != self.examples:
                return False
        for key, (before, _) in change.examples.items():
            row = sql.execute(f"SELECT * {_ONE}", (key.image, int(key.frame), key.object)).fetchone()
            if (row and from_row(row, len(saved))) != before:
                return False
        return True

    def _check_fit(self, change: Change, scheme: Scheme) -> None:
        left: dict[Key, Example | None] = {} if change.scheme is None else {**self.examples}
        left.update((key, after) for key, (_, after) in change.examples.items())
        for key, example in left.items():
            if example is None:
                continue
            counts = {len(example.points), len(example.states)}
            counts.update(len(each.states) for each in example.passes.values())
            if example.key != key or counts != {len(scheme)}:
                raise WorkbenchError(f"'{change.title}' was not saved: {key} would not follow the scheme.")

    def check_writable(self) -> None:
        """Raise ReadOnlyError now, rather than at the first edit; and note where the images now are."""
        with self._database.transaction(write=True, migrate=False) as sql:
            sql.execute("REPLACE INTO settings SELECT * FROM settings WHERE name = 'root'")
            # Otherwise the project of a copied study would, if moved, go back to the original's images.
            if self._holds_images(self.root):
                sql.executemany("REPLACE INTO settings VALUES (?, ?)", _ways_to(self.root, self.path).items())

    def remember_sources(self, digests: Mapping[str, str]) -> None:
        """Note annotation files as taken in: their SHA-256 digests, by path from `root`."""
        with self._database.transaction(write=True) as sql:
            sql.executemany("REPLACE INTO sources VALUES (?, ?)", digests.items())
        self.sources.update(digests)

    def store(self, name: str, data: bytes, migrate: bool = True) -> None:
        """Keep something that is not an edit, such as a model. Without `migrate`, an older file keeps its format."""
        with self._database.transaction(write=True, migrate=migrate) as sql:
            sql.execute("REPLACE INTO blobs VALUES (?, ?)", (name, data))

    def fetch(self, name: str) -> bytes | None:
        """What was stored under a name, if anything."""
        with self._database.transaction() as sql:
            row = sql.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def stored(self, prefix: str = "") -> list[str]:
        """The stored names that start with `prefix`, in order."""
        with self._database.transaction() as sql:
            names = sql.execute("SELECT name FROM blobs WHERE instr(name, ?) = 1 ORDER BY name", [prefix])
            return [name for (name,) in names]

    def discard(self, name: str) -> None:
        """Forget what was stored under a name."""
        with self._database.transaction(write=True) as sql:
            sql.execute("DELETE FROM blobs WHERE name = ?", [name])

    def absent_images(self) -> set[str]:
        """The images that have examples but no file."""
        return {image for image in {key.image for key in self.examples} if not (self.root / image).exists()}

    def relink(self, old_image: str, new_image: str) -> Change:
        """The change that gives one image's examples to another, which must have no work of its own."""
        moves: dict[Key, tuple[Example | None, Example | None]] = {}
        for key, example in self.examples.items():
            if key.image == new_image != old_image and example.states.any():
                raise WorkbenchError(f"{new_image} has landmarks of its own, which relinking would replace.")
        old = [example for key, example in self.examples.items() if key.image == old_image != new_image]
        for example in old:
            target = example.key._replace(image=new_image)
            labels = example.labels
            if blank := self.examples.get(target._replace(object="")):
                moves.setdefault(blank.key, (blank, None))
                labels = {**blank.labels, **labels}
            moves[example.key] = (example, None)
            moves[target] = (self.examples.get(target), replace(example, key=target, labels=labels))
        return Change(f"Relink {old_image}", moves)

    def copy_to(self, path: Path) -> "Project":
        """A copy kept elsewhere, which remembers where the images are."""
        blobs = ((name, self.fetch(name) or b"") for name in self.stored())
        return Project.create(Path(path), self.image_set(), self.sources, blobs)

    def close(self) -> None:
        """Release the file. Every edit has been saved already."""
        self._database.close()
