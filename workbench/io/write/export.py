"""Writing a set in a format, and saying what the format could not hold."""

import posixpath
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from workbench.contracts.component import errors_attributed_to
from workbench.contracts.formats import Format, Holds, Record
from workbench.data.decoders import Header
from workbench.data.example import Example, State
from workbench.data.files import relative_path, replacing, replacing_in
from workbench.data.image_set import ImageSet
from workbench.data.images import is_package, read_header, upright_size
from workbench.data.scheme import Scheme
from workbench.data.spool import Spool
from workbench.data.store import StoredExamples
from workbench.errors import WorkbenchError
from workbench.io.coordinates import needs_size, to_file
from workbench.io.outputs import SourceError, check_name, check_unchanged, for_proposals, output_format
from workbench.io.scheme_file import scheme_file_for, write_scheme_file
from workbench.io.write.earlier_work import check_bundle, check_nothing_lost, same_bytes
from workbench.io.write.losses import fit_to, has_content, lost_definitions
from workbench.io.write.pictures import plan_pictures, write_pictures
from workbench.morphometrics.traces import curves_as_traces

__all__ = ["SourceError", "export_set", "to_record", "write_records"]

_TRACKS = Holds.STATES | Holds.MISSING | Holds.FRAMES | Holds.OBJECTS  # with these, no example is left out


def export_set(
    images: ImageSet,
    path: str | Path,
    format: str | None = None,
    replace_source: bool = False,
    overwrite: bool = False,
) -> list[str]:
    """Write a file, or a folder of them for a format with a file an image. Returns what was not kept.

    Raises SourceError rather than change a file that the set came from, unless `replace_source`; and
    OverwriteError rather than lose a person's work in any other, unless `overwrite`.
    """
    path = Path(path)
    writer = output_format(path, format)
    # A video's tracks are too many to go through, so a few examples that show all their details stand for them.
    stored = images.examples if isinstance(images.examples, StoredExamples) else None
    sample = images.subset(stored.store.one_of_each()) if stored else images
    if any(each.key.frame and each.count(State.PROPOSED) for each in sample):
        writer = for_proposals(writer, path)
    tracks = stored if writer.streams and _TRACKS in writer.holds and not needs_size(writer) else None
    images = sample if tracks else images
    scheme_file = scheme_file_for(path, images.scheme, overwrite) if writer.native else None
    losses = lost_definitions(writer, images, scheme_saved=scheme_file is not None)
    if writer.ordered_curves:
        images, unfinished = curves_as_traces(images)
        losses += unfinished
    # What the scheme's own file keeps is not lost.
    kept, more = fit_to(
        writer, replace(images, scheme=Scheme(names=images.scheme.names)) if scheme_file else images
    )
    losses += more
    if not kept:
        raise WorkbenchError(
            " ".join([f"{images.name or 'The set'} has nothing to write to {path}.", *losses])
        )
    headers = _headers(images, kept, writer)
    if any(header.orientation != 1 for header in headers.values()):
        losses.append("Some images have an EXIF rotation; their points are written for the upright picture.")
    as_folder = writer.bundle or (
        writer.per_image and (path.is_dir() or path.suffix.lower() not in writer.suffixes)
    )
    if writer.per_image and not as_folder and len(kept) > 1:
        raise WorkbenchError(
            f"{path.name} can hold one image, not {len(kept)}; name a folder, with --format {writer.name}."
        )
    if not as_folder:
        check_name(path)
    elif path.exists() and not path.is_dir():
        raise WorkbenchError(f"{path} is a file, and the format '{writer.name}' is written as a folder.")
    files = _file_names(kept, writer) if as_folder and not writer.bundle else {"": kept}
    pictures = (
        plan_pictures(images.root, kept, path.parent / writer.frame_folder) if writer.frame_folder else {}
    )
    source_of = cache(lambda image: (images.root / image).absolute())
    written_as = cache(relative_path)

    def record_of(example: Example, folder: Path) -> Record:
        source = (
            pictures[example.key[:2]].absolute()
            if example.key[:2] in pictures
            else source_of(example.key.image)
        )
        record = to_record(example, written_as(source, folder), writer, headers.get(example.key[:2]))
        record.source = source
        record.frame = 0 if pictures else record.frame
        return record

    with replacing_in(path) if as_folder else replacing(path) as draft, ExitStack() as spools:
        for name, examples in files.items():
            folder = path if writer.bundle else (path / name).parent
            records: Spool[Record] | list[Record]
            records = Spool[Record](spools.enter_context(TemporaryFile())) if tracks else []
            for example in filter(has_content, tracks) if tracks else examples:
                records.append(record_of(example, folder))
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            losses += write_records(writer, draft / name, images.scheme, records)
        _guard(path, draft, writer, images.sources, replace_source, overwrite)
        if pictures:
            write_pictures(images.root, pictures, overwrite)
            losses.append(
                f"{len(pictures)} frames were saved as pictures in {writer.frame_folder}, beside the table."
            )
        if scheme_file:
            write_scheme_file(images.scheme, scheme_file)
            losses.append(
                f"The curves and measurements are defined in {scheme_file.name}; keep it beside the table."
            )
    return list(dict.fromkeys(losses))


def _guard(
    path: Path, draft: Path, writer: Format, sources: Sequence[Path], replace_source: bool, overwrite: bool
) -> None:
    """Refuse a draft, which may be a folder, that would change a source or lose a person's work."""
    resolved = {source.resolve() for source in sources}
    at_risk = []
    for new in sorted(draft.rglob("*")) if draft.is_dir() else [draft]:
        old = path / new.relative_to(draft)
        if new.is_dir() or not old.exists() or same_bytes(old, new):
            continue
        check_name(old)
        if old.resolve() not in resolved:
            at_risk.append((old, new))
        elif not replace_source:
            raise SourceError(f"{old} is where the annotations came from")
    if overwrite or not at_risk:
        return
    for old, _ in at_risk:
        check_unchanged(old)
    # An unchanged export may still be the only copy of a person's points.
    if writer.bundle:
        check_bundle(path, draft, [old for old, _ in at_risk])
    else:
        for old, new in at_risk:
            check_nothing_lost(old, writer, new)


def write_records(writer: Format, path: Path, scheme: Scheme, records: Sequence[Record]) -> list[str]:
    """Have a format write, and return its remarks. Its faults are reported under its name; the disk's are not."""
    with errors_attributed_to(writer):
        try:
            return list(writer.write(path, scheme, records) or ())
        except OSError as error:  # a full disk is not the format's fault
            failure = error
    raise failure


def _headers(images: ImageSet, examples: list[Example], writer: Format) -> dict[tuple[str, int], Header]:
    """The headers that can be read, by image and frame. The native table has no use for them."""
    header_of = cache(lambda image, frame: read_header(images.root / image, frame))
    headers = {}
    for image, frame in () if writer.native else dict.fromkeys(example.key[:2] for example in examples):
        try:
            headers[image, frame] = header_of(image, frame if is_package(image) else 0)
        except WorkbenchError as error:
            if needs_size(writer):
                raise WorkbenchError(
                    f"The format '{writer.name}' needs each image's size. {error}"
                ) from error
    return headers


def _file_names(examples: list[Example], writer: Format) -> dict[str, list[Example]]:
    """A file for each image, named after it and kept inside the output folder."""
    files: dict[str, list[Example]] = {}
    owners: dict[str, Example] = {}
    for example in examples:
        parts = [part for part in example.key.image.replace("\\", "/").split("/") if part.strip(".")]
        inside = parts[-1:] if example.key.image.startswith(("../", "/")) or ":" in parts[0] else parts
        name = posixpath.splitext("/".join(inside))[0] + writer.suffixes[0]
        # On Windows and a Mac, names that differ only in case are one file.
        if (first := owners.setdefault(name.casefold(), example)) is not example:
            raise WorkbenchError(f"{first.key} and {example.key} would both be written to {name}.")
        files[name] = [example]
    return files


def to_record(example: Example, image: str, writer: Format, header: Header | None = None) -> Record:
    """An example in a format's coordinates. `image` is its image's path from the file being written."""
    record = Record(
        image,
        to_file(example.points, writer, header).tolist(),
        states=list(map(State, example.states)) if Holds.STATES in writer.holds else None,
        frame=example.key.frame,
        object=example.key.object,
        labels=dict(example.labels),
        scale=example.scale,
        unit=example.unit,
        mirrored=example.mirrored,
        curves=[to_file(curve, writer, header).tolist() for curve in example.curves],
        doubt=example.doubt,
        aspect=example.aspect,
        foreign=example.foreign.get(writer.name, ""),
        size=upright_size(header)[::-1] if header else None,
    )
    if example.likelihood or example.radius90 or example.status:
        record.columns = {"radius90": example.radii.tolist(), "likelihood": example.likelihoods.tolist()}
        record.columns["likelihood"] = record.likelihoods().tolist()
        remarks = {"status": example.status, "flag": example.flag}
        record.columns |= {name: [text] * len(example.states) for name, text in remarks.items() if text}
    return record
