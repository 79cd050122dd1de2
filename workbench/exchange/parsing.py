"""Choosing the format of a file, and getting its records."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from workbench.contracts.component import errors_attributed_to
from workbench.contracts.formats import AnnotationFile, Format, ReadOptions, Record
from workbench.data.files import replacing
from workbench.data.numbers import BadRecord
from workbench.data.scheme import MAX_LANDMARKS, Scheme
from workbench.errors import WorkbenchError
from workbench.exchange.locating import ImageFinder
from workbench.registry import installed

SCHEME_SUFFIX = ".scheme.json"


def formats() -> list[Format]:
    """Every format, the native one first."""
    found = [cast(Format, entry.component()) for entry in installed().entries("format")]
    return sorted(found, key=lambda format: not format.native)


def named_format(name: str) -> Format:
    return cast(Format, installed().entry("format", name).component())


def candidates(options: ReadOptions) -> list[Format]:
    return formats() if options.format in ("", "auto") else [named_format(options.format)]


def annotation_file(path: Path, options: ReadOptions, finder: ImageFinder) -> AnnotationFile:
    return AnnotationFile(path, options, lambda name: finder.has(name, path.parent))


def sniff(file: AnnotationFile, among: list[Format]) -> Format | None:
    for format in among:
        if file.path.suffix.lower() in format.suffixes:
            with errors_attributed_to(format), explaining(file):
                if format.sniff(file):
                    return format
    return None


def choose_format(file: AnnotationFile) -> Format:
    """The format of a file that the user named."""
    if not file.data.strip():
        raise file.refusal("is empty")
    if file.options.format not in ("", "auto"):
        return named_format(file.options.format)
    if format := sniff(file, formats()):
        return format
    if file.path.suffix.lower() in formats()[0].suffixes:
        return formats()[0]  # it will say which columns it lacks
    names = ", ".join(format.name for format in formats())
    raise file.refusal(f"is not in a format that can be recognised; choose one of {names} with --from")


def parse(file: AnnotationFile, format: Format) -> list[Record]:
    with errors_attributed_to(format), explaining(file):
        records = list(format.read(file))
    if text := file.number.ambiguous():
        raise file.refusal(
            f"has '{text}', which may be thousands or a fraction; say --decimal point or comma"
        )
    if (count := max((len(record.points) for record in records), default=0)) > MAX_LANDMARKS:
        raise file.refusal(f"has {count} landmarks, which is past the limit of {MAX_LANDMARKS}")
    return records


@contextmanager
def explaining(file: AnnotationFile) -> Iterator[None]:
    """Turn what parsers raise for a malformed file into a sentence that names it."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = "/".join(map(str, first["loc"]))
        raise file.refusal(f"cannot be read{' at ' * bool(place)}{place}: {first['msg']}") from error
    except (BadRecord, csv.Error, OSError) as error:
        raise file.refusal(f"cannot be read: {error}") from error
    except WorkbenchError as error:
        if file.path.name in str(error):
            raise
        raise WorkbenchError(f"{file.path.name}: {error}") from error


def save_scheme(scheme: Scheme, path: Path) -> None:
    with replacing(Path(path)) as draft:
        draft.write_text(scheme.model_dump_json(indent=1) + "\n", encoding="utf-8")


def load_scheme(path: Path) -> Scheme:
    file = AnnotationFile(Path(path), ReadOptions())
    with explaining(file):
        scheme = Scheme.model_validate_json(file.text)
    if not scheme.names:
        raise file.refusal("is not a scheme: it names no landmarks")
    return scheme
