"""Choosing the format of a file, and getting its records and its scheme."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import cast

from pydantic import ValidationError

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.component import errors_attributed_to
from workbench.contracts.formats import Format, Record
from workbench.contracts.read_options import ReadOptions
from workbench.data.files import replacing
from workbench.data.images import natural_order
from workbench.data.numbers import BadRecord
from workbench.data.scheme import MAX_LANDMARKS, Scheme
from workbench.errors import WorkbenchError
from workbench.registry import installed

SCHEME_SUFFIX = ".scheme.json"

_numbered = cache(Scheme.numbered)


def formats() -> list[Format]:
    """Every format, the native one first."""
    found = [cast(Format, entry.component()) for entry in installed().entries("format")]
    return sorted(found, key=lambda format: not format.native)


def named_format(name: str) -> Format:
    """The installed format of that name."""
    return cast(Format, installed().entry("format", name).component())


def candidates(options: ReadOptions) -> list[Format]:
    """The formats that a file may be in: all, unless the user has named one."""
    return formats() if options.format in ("", "auto") else [named_format(options.format)]


def sniff(file: AnnotationFile, among: list[Format]) -> Format | None:
    """The first of the formats that takes the file for its own."""
    for format in among:
        if file.path.suffix.lower() in format.suffixes:
            with errors_attributed_to(format), explaining(file):
                if format.sniff(file):
                    return format
    return None


def recognises(path: Path) -> bool:
    """Whether a file is in an annotation format. Its records are not read."""
    try:
        return path.is_file() and sniff(AnnotationFile(path, ReadOptions()), formats()) is not None
    except WorkbenchError:
        return False


def choose_format(file: AnnotationFile) -> Format:
    """The format of a file that the user named."""
    if not file.path.stat().st_size:
        raise file.refusal("is empty")
    if file.options.format not in ("", "auto"):
        return named_format(file.options.format)
    if format := sniff(file, formats()):
        return format
    if file.path.suffix.lower() in formats()[0].suffixes:
        return formats()[0]  # it will say which columns it lacks
    names = ", ".join(format.name for format in formats())
    raise file.refusal(
        f"is not in a format that can be recognised; choose one of {names} with --from", "format"
    )


def parse(file: AnnotationFile, format: Format) -> list[Record]:
    """The file's good records, one for each object in each frame. The bad ones are in `file.problems`."""
    return [each for record in parse_with_runs(file, format) for each in record.frame_by_frame()]


def parse_with_runs(file: AnnotationFile, format: Format) -> list[Record]:
    """As `parse`, but a record may stand for a run of frames."""
    with errors_attributed_to(format), explaining(file):
        records = list(format.read(file))
    if text := file.number.ambiguous():
        cause = f"has '{text}', which may be thousands or a fraction; say --decimal point or comma"
        raise file.refusal(cause, "decimal")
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
        place = " at " + "/".join(map(str, first["loc"])) if first["loc"] else ""
        raise file.refusal(f"cannot be read{place}: {first['msg']}") from error
    except BadRecord as error:
        raise file.refusal(f"cannot be read: {error}", error.option) from error
    except (csv.Error, OSError) as error:
        raise file.refusal(f"cannot be read: {error}") from error
    except WorkbenchError as error:
        if file.path.name not in str(error):
            error.args = (f"{file.path.name}: {error}",)
        raise


def scheme_of(file: AnnotationFile, format: Format, records: list[Record]) -> Scheme:
    """The landmarks that the file declares, or else those that its records have."""
    filled = [record for record in records if record.points]
    with explaining(file):
        scheme = file.scheme if file.scheme is not None else _usual_scheme(filled, format.partial)
    if format.native and (beside := file.path.with_suffix(SCHEME_SUFFIX)).exists():
        saved = load_scheme(beside)
        return saved if {*saved.names} == {*scheme.names} else saved.with_landmarks(scheme.names)
    # Numbered names are put in counting order if the records list them in different orders, or they are bare numbers.
    shuffled = len({tuple(record.names) for record in filled if record.names}) > 1
    names = in_counting_order(
        scheme.names, shuffled or (file.scheme is None and "".join(scheme.names).isdigit())
    )
    if names == scheme.names:
        return scheme
    for record in filled:
        if record.names is None and len(record.points) == len(scheme):
            record.names = list(scheme.names)
    return scheme.with_landmarks(names)


def in_counting_order(names: Sequence[str], always: bool = False) -> tuple[str, ...]:
    """Names such as LM2 and LM10 in the order of their numbers, if they were sorted as text or if `always`."""
    stems = {re.sub(r"[0-9]+$", "#", name) for name in names}
    if len(stems) == 1 and (always or list(names) == sorted(names)):
        return tuple(sorted(names, key=natural_order))
    return tuple(names)


def _usual_scheme(records: list[Record], partial: bool) -> Scheme:
    """The landmarks that most records have; or, if records may be `partial`, that any has."""
    if not records:
        return Scheme()
    kinds = [frozenset(record.names) if record.names else len(record.points) for record in records]
    votes = Counter(kinds)
    usual = max(votes, key=lambda kind: (votes[kind], kind if isinstance(kind, int) else len(kind)))
    if isinstance(usual, int):
        return _numbered(usual)
    if partial:
        records = sorted(records, key=lambda record: -len(record.points))
    seen = dict.fromkeys(name for record in records for name in record.names or ())
    return Scheme(names=tuple(name for name in seen if partial or name in usual))


def save_scheme(scheme: Scheme, path: Path) -> None:
    """Write a scheme as JSON, whole or not at all."""
    with replacing(Path(path)) as draft:
        draft.write_text(scheme.model_dump_json(indent=1) + "\n", encoding="utf-8")


def load_scheme(path: Path) -> Scheme:
    """Read what `save_scheme` wrote."""
    file = AnnotationFile(Path(path), ReadOptions())
    with explaining(file):
        scheme = Scheme.model_validate_json(file.text)
    if not scheme.names:
        raise file.refusal("is not a scheme: it names no landmarks")
    return scheme
