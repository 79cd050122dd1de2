"""A project: the examples of an image folder, in a file that saves every edit."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from workbench.data import rows
from workbench.data.blocks import Block, BlockKey
from workbench.data.database import Database, ReadOnlyError
from workbench.data.example import Example, Key
from workbench.data.files import relative_path, replacing
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.scheme import Scheme
from workbench.data.store import Edits, ExampleStore
from workbench.data.zones import Zone
from workbench.errors import WorkbenchError

SUFFIX = ".aamproj"
FILE_NAME = "landmarks" + SUFFIX

_ZONES = TypeAdapter(tuple[Zone, ...])


class ConflictError(WorkbenchError):
    """Another window changed what an edit was about to change. The project has been reloaded."""


def _ways_to(root: Path, project: Path) -> dict[str, str]:
    """The settings by which a project file finds its image folder."""
    way = relative_path(root, project.parent)
    return {"relative root": way, "root": way if way == "." else str(root.resolve())}


class Project:
    """An open project. Read `scheme`, `examples` and `zones` freely; change them only through `apply`."""

    root: Path
    scheme: Scheme
    examples: ExampleStore
    zones: tuple[Zone, ...]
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
        settings = {
            "scheme": images.scheme.model_dump_json(),
            "zones": _ZONES.dump_json(images.zones).decode(),
            **_ways_to(images.root, path),
        }
        try:
            with (
                replacing(path) as draft,
                closing(Database(draft, create=True)) as database,
                database.transaction(write=True) as sql,
            ):
                sql.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())
                rows.write_examples(sql, ExampleStore.of(images.examples))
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
        """Read the scheme, the examples and the zones from the file again."""
        with self._database.transaction() as sql:
            settings = dict(sql.execute("SELECT * FROM settings"))
            scheme = Scheme.model_validate_json(settings["scheme"])
            examples = rows.read_examples(sql, len(scheme))
            zones = _ZONES.validate_json(settings.get("zones", "[]"))
            self.sources = dict(sql.execute("SELECT * FROM sources"))
            places = [self.path.parent / settings[name] for name in ("relative root", "root")]
        self.scheme = scheme
        self.examples = examples
        self.zones = zones
        # The relative way comes first, so that a copy of a whole study reads its own images. The absolute
        # one serves a project that has moved alone.
        folders = [place for place in places if place.is_dir()]
        self.root = next(filter(self._holds_images, folders), folders[0] if folders else places[-1])

    def _holds_images(self, folder: Path) -> bool:
        return any((folder / image).exists() for image in self.examples.images())

    def image_set(self) -> ImageSet:
        """The project as it is now. Later edits do not reach it."""
        sources = (self.path, *(self.root / name for name in self.sources))
        examples = self.examples.as_sequence()
        return ImageSet(self.root, self.scheme, examples, self.root.name, sources, zones=self.zones)

    def apply(self, change: Change) -> None:
        """Save a change in one transaction, provided that the file still holds what the change expects."""
        scheme = self.scheme if change.scheme is None else change.scheme[1]
        with self._database.transaction(write=True) as sql:
            if expected := self._expected(sql, change):
                self._check_fit(change, scheme)
                blocks = self.examples.blocks_after(change.examples, change.blocks)
                if change.scheme:
                    sql.execute("REPLACE INTO settings VALUES ('scheme', ?)", [scheme.model_dump_json()])
                if change.zones:
                    text = _ZONES.dump_json(change.zones[1]).decode()
                    sql.execute("REPLACE INTO settings VALUES ('zones', ?)", [text])
                rows.write_edits(sql, change.examples, blocks)
        if not expected:
            self.reload()
            raise ConflictError(
                f"Another window has changed {self.path.name}, so '{change.title}' was not saved;"
                " the project now shows that window's work."
            )
        self.scheme = scheme
        self.zones = change.zones[1] if change.zones else self.zones
        self.examples.update(change.examples, blocks)

    def _expected(self, sql: sqlite3.Connection, change: Change) -> bool:
        """Whether the file holds what `change` takes as its starting point."""
        settings = dict(sql.execute("SELECT * FROM settings"))
        saved = Scheme.model_validate_json(settings["scheme"])
        if saved != self.scheme or (change.scheme and saved != change.scheme[0]):
            return False
        if change.zones and _ZONES.validate_json(settings.get("zones", "[]")) != change.zones[0]:
            return False
        own = self.examples
        # A new scheme gives new meaning to every example, including any that this window has not seen.
        if change.scheme and not rows.holds(sql, own, len(saved)):
            return False
        if any(own.blocks.get(key) != before for key, (before, _) in change.blocks.items()):
            return False
        # A block is rewritten whole, so another window's edit to any of its frames would be lost.
        rewritten = change.blocks.keys() | {BlockKey.of(key) for key in change.examples if key.frame}
        if any(rows.read_block(sql, key, len(saved)) != own.blocks.get(key) for key in rewritten):
            return False
        for key, (before, _) in change.examples.items():
            found = rows.read_single(sql, key, len(saved)) or (None if key in own.singles else own.get(key))
            if found is not before and found != before:
                return False
        return True

    def _check_fit(self, change: Change, scheme: Scheme) -> None:
        """Refuse a change after which some example would have other landmarks than the scheme."""
        left: dict[Key, Example | None] = {**self.examples.singles} if change.scheme else {}
        left.update((key, after) for key, (_, after) in change.examples.items())
        blocks: dict[BlockKey, Block | None] = {**self.examples.blocks} if change.scheme else {}
        blocks.update((key, after) for key, (_, after) in change.blocks.items())
        misfits = [
            key
            for block in blocks.values()
            if block and block.points.shape[1] != len(scheme)
            for key in block.keys()  # noqa: SIM118 (a block is no mapping)
            if key not in left
        ]
        for key, example in left.items():
            if example is None:
                continue
            counts = {len(example.points), len(example.states)}
            counts.update(len(each.states) for each in example.passes.values())
            if example.key != key or counts != {len(scheme)}:
                misfits.append(key)
        if misfits:
            raise WorkbenchError(f"'{change.title}' was not saved: {misfits[0]} would not follow the scheme.")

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
        return {image for image in self.examples.images() if not (self.root / image).exists()}

    def relink(self, old_image: str, new_image: str) -> Change:
        """The change that gives one image's examples and zones to another, which must have no work of its own."""
        if old_image == new_image:
            return Change(f"Relink {old_image}")
        own = self.examples
        replaced = [each for each in own.one_of_each() if each.key.image == new_image]
        if any(each.states.any() for each in replaced):
            raise WorkbenchError(f"{new_image} has landmarks of its own, which relinking would replace.")
        labels = {name: value for each in replaced for name, value in each.labels.items()}

        def moved(example: Example) -> Example:
            return replace(
                example, key=example.key._replace(image=new_image), labels={**labels, **example.labels}
            )

        edits: Edits = {}
        singles = [each for key, each in own.singles.items() if key.image == old_image]
        arriving = [block.with_details(moved) for block in own.blocks_of(old_image).values()]
        for example in singles:
            new = moved(example)
            if blank := own.singles.get(new.key._replace(object="")):
                edits.setdefault(blank.key, (blank, None))
            edits[example.key] = (example, None)
            edits[new.key] = (own.get(new.key), new)
        # The other video's blanks stay only in the frames to which nothing moves.
        frames = np.concatenate([[each.key.frame for each in singles], *(each.frames for each in arriving)])
        staying = [each.take(~np.isin(each.frames, frames)) for each in own.blocks_of(new_image).values()]
        blocks = own.replaced_blocks(
            [*own.blocks_of(old_image), *own.blocks_of(new_image)], staying + arriving
        )
        zones = tuple(
            each.model_copy(update={"image": new_image}) if each.image == old_image else each
            for each in self.zones
        )
        return Change(
            f"Relink {old_image}",
            edits,
            blocks=blocks,
            zones=(self.zones, zones) if zones != self.zones else None,
        )

    def copy_to(self, path: Path) -> "Project":
        """A copy kept elsewhere, which remembers where the images are."""
        blobs = ((name, self.fetch(name) or b"") for name in self.stored())
        return Project.create(Path(path), self.image_set(), self.sources, blobs)

    def close(self) -> None:
        """Release the file. Every edit has been saved already."""
        self._database.close()
