"""Writing a set in a format, and saying what the format could not hold."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from workbench.contracts.component import errors_attributed_to
from workbench.contracts.formats import Format, Holds, Record
from workbench.data.decoders import Header
from workbench.data.example import Example, State
from workbench.data.files import relative_path, replacing, replacing_in
from workbench.data.image_set import ImageSet
from workbench.data.images import read_header, upright_size
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.exchange.coordinates import needs_size, to_file
from workbench.exchange.earlier_work import check_nothing_lost, same_bytes
from workbench.exchange.losses import fit_to
from workbench.exchange.outputs import SourceError, check_name, output_format

__all__ = ["SourceError", "export_set", "to_record", "write_records"]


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
    kept, losses = fit_to(writer, images)
    if not kept:
        raise WorkbenchError(
            " ".join([f"{images.name or 'The set'} has nothing to write to {path}.", *losses])
        )
    as_folder = writer.per_image and (path.is_dir() or path.suffix.lower() not in writer.suffixes)
    if writer.per_image and not as_folder and len(kept) > 1:
        raise WorkbenchError(
            f"{path.name} can hold one image, not {len(kept)}; name a folder, with --format {writer.name}."
        )
    headers = _headers(images, kept, writer)
    if any(header and header.orientation != 1 for header in headers.values()):
        losses.append("Some images have an EXIF rotation; their points are written for the upright picture.")
    files = _file_names(kept, writer) if as_folder else {"": kept}
    sources = {source.resolve() for source in images.sources}
    for name in files:
        check_name(path / name)
    with replacing_in(path) if as_folder else replacing(path) as drafts:
        for name, examples in files.items():
            target = path / name
            draft = drafts / name
            records = [
                to_record(
                    each,
                    relative_path(images.path(each.key), target.parent),
                    writer,
                    headers.get(each.key.image),
                )
                for each in examples
            ]
            draft.parent.mkdir(parents=True, exist_ok=True)
            write_records(writer, draft, images.scheme, records)
            if target.exists() and target.resolve() in sources:
                if not replace_source and not same_bytes(target, draft):
                    raise SourceError(f"{target} is where the annotations came from")
            elif not overwrite:
                check_nothing_lost(target, writer, draft)
    return losses


def write_records(writer: Format, path: Path, scheme: Scheme, records: Sequence[Record]) -> None:
    """Have a format write one file. Its faults are reported under its name, and the disk's are not."""
    failure = None
    with errors_attributed_to(writer):
        try:
            writer.write(path, scheme, records)
        except OSError as error:  # a full disk is not the format's fault
            failure = error
    if failure:
        raise failure


def _headers(images: ImageSet, examples: list[Example], writer: Format) -> dict[str, Header | None]:
    headers: dict[str, Header | None] = {}
    for image in () if writer.native else dict.fromkeys(example.key.image for example in examples):
        try:
            headers[image] = read_header(images.root / image)
        except WorkbenchError as error:
            if needs_size(writer):
                raise WorkbenchError(
                    f"The format '{writer.name}' needs each image's size. {error}"
                ) from error
    return headers


def _file_names(examples: list[Example], writer: Format) -> dict[str, list[Example]]:
    """A file for each image, named after it and kept inside the output folder."""
    files: dict[str, list[Example]] = {}
    for example in examples:
        parts = [part for part in example.key.image.replace("\\", "/").split("/") if part.strip(".")]
        inside = parts[-1:] if example.key.image.startswith(("../", "/")) or ":" in parts[0] else parts
        name = posixpath.splitext("/".join(inside))[0] + writer.suffixes[0]
        if files.setdefault(name, [example])[0] is not example:
            raise WorkbenchError(f"{files[name][0].key} and {example.key} would both be written to {name}.")
    return files


def to_record(example: Example, image: str, writer: Format, header: Header | None = None) -> Record:
    """An example in a format's coordinates. `image` is its image's path from the file being written."""
    return Record(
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
        size=upright_size(header)[::-1] if header else None,
    )
