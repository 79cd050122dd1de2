"""From the records of one annotation file to examples on images."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from workbench.contracts.formats import AnnotationFile, Format, Holds, Record, UnrelatedFile
from workbench.data.decoders import Header
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.images import frame_count, read_header, upright_size
from workbench.data.numbers import MAX_COORDINATE, BadRecord, marker_value
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.exchange.coordinates import from_file, needs_size
from workbench.exchange.locating import ImageFinder
from workbench.exchange.parsing import SCHEME_SUFFIX, explaining, load_scheme, parse

USUAL_MARKERS = (-1, -9, -99, -999, -9999)

_numbered = cache(Scheme.numbered)


@dataclass(frozen=True)
class Reading:
    """The good examples, a sentence for each bad record, and other things worth saying."""

    images: ImageSet
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_file(file: AnnotationFile, format: Format, finder: ImageFinder) -> Reading:
    records = parse(file, format)
    _check_pixels(file, format, records)
    with explaining(file):
        scheme = _scheme(file, format, records)
    examples = place_records(file, format, finder, records, scheme)
    if not examples and not file.problems:
        raise UnrelatedFile(f"{file.path.name} holds no landmarks.")
    if absent := sorted({each.key.image for each in examples} & finder.absent):
        file.notes.append(
            f"{file.path.name} has points for {len(absent)} absent image(s), such as {absent[0]}."
        )
    images = ImageSet(finder.root, scheme, tuple(examples), file.path.name, (file.path,))
    return Reading(images, file.problems, file.notes)


def _check_pixels(file: AnnotationFile, format: Format, records: list[Record]) -> None:
    values = (value for record in records for point in record.points for value in point)
    fractions = 0
    for value in values:
        if abs(value) > 1:
            return
        fractions += 0 < abs(value) < 1
    if fractions > 2 and not format.relative:
        raise UnrelatedFile(
            f"{file.path.name} has coordinates that are not pixels: all lie between -1 and 1."
        )


def _scheme(file: AnnotationFile, format: Format, records: list[Record]) -> Scheme:
    """The landmarks that the file declares, or else those that most of its records have."""
    scheme = file.scheme
    if scheme is None:
        filled = [record for record in records if record.points]
        kinds = [frozenset(each.names) if each.names else len(each.points) for each in filled]
        votes = Counter(kinds)
        if not filled:
            return Scheme()
        usual = filled[max(range(len(kinds)), key=lambda i: (votes[kinds[i]], len(filled[i].points)))]
        seen = dict.fromkeys(name for record in filled for name in record.names or ())
        wanted = set(usual.names or ())
        names = tuple(name for name in seen if name in wanted)
        scheme = Scheme(names=names) if names else _numbered(len(usual.points))
    if format.native and (beside := file.path.with_suffix(SCHEME_SUFFIX)).exists():
        saved = load_scheme(beside)
        return saved if {*saved.names} == {*scheme.names} else saved.with_landmarks(scheme.names)
    return scheme


def place_records(
    file: AnnotationFile,
    format: Format,
    finder: ImageFinder,
    records: list[Record],
    scheme: Scheme,
    partial: bool = False,
) -> list[Example]:
    """Put records on their images, in `scheme` order. If `partial`, they may lack landmarks."""
    _name_images(file, finder, records)
    images = finder.find_all([record.image for record in records if record.image], file.path.parent)
    places = Counter((images.get(record.image), record.frame) for record in records)
    reserved = {(images.get(record.image), record.frame, record.object) for record in records}
    examples: dict[Key, Example] = {}
    headers: dict[str, Header | None] = {}
    last: Counter[tuple[str, int]] = Counter()
    for record in records:
        with file.record(record.where):
            image = images.get(record.image) or BadRecord("it names no image")
            if isinstance(image, BadRecord):
                raise BadRecord(*image.args)
            key = Key(image, record.frame, record.object)
            if not key.object and places[key[:2]] > 1 and not format.native:
                last[key[:2]] = next(
                    n for n in count(last[key[:2]] + 1) if (*key[:2], str(n)) not in reserved
                )
                key = key._replace(object=str(last[key[:2]]))
            if key in examples:
                raise BadRecord(f"{key} is given twice")
            _check_landmarks(record, key, scheme, partial)
            if image not in headers:
                headers[image] = _header(file, format, finder.root / image)
            examples[key] = _example(file, format, record, key, scheme, headers[image])
    _note_strays(file, examples, headers)
    return list(examples.values())


def _name_images(file: AnnotationFile, finder: ImageFinder, records: list[Record]) -> None:
    """Records that only count their slices mean the stack, or the run of images, beside the file."""
    if not records or any(record.image for record in records):
        return
    folder = file.path.parent
    namesake = finder.find(file.path.stem, folder) if finder.has(file.path.stem, folder) else None
    images = [namesake] if namesake else finder.beside(folder)
    slices = max(record.frame for record in records) + 1
    stack = len(images) == 1 and frame_count(finder.root / images[0]) >= slices
    if not stack and (slices == 1 or len(images) < slices):
        raise UnrelatedFile(
            f"{file.path.name} names no images, and its {slices} slice(s) do not match the {len(images)}"
            " image(s) beside it; give the image, stack or folder with --images."
        )
    if not stack:
        file.notes.append(f"{file.path.name} names no images: its slices are taken as {images[0]} onwards.")
    for record in records:
        image, record.frame = (images[0], record.frame) if stack else (images[record.frame], 0)
        record.image = str((finder.root / image).absolute())


def _check_landmarks(record: Record, key: Key, scheme: Scheme, partial: bool) -> None:
    if record.names is None:
        if record.points and len(record.points) != len(scheme):
            raise BadRecord(f"{key} has {len(record.points)} points, not {len(scheme)}")
        return
    if unknown := [name for name in record.names if name not in scheme.index]:
        others = "is not in the model" if partial else "the other images lack"
        raise BadRecord(f"{key} has the landmark '{unknown[0]}', which {others}")
    if len(record.names) < len(scheme) and not partial:
        lacking = next(name for name in scheme.names if name not in record.names)
        raise BadRecord(
            f"{key} has {len(record.names)} of the {len(scheme)} landmarks and lacks '{lacking}'"
            " (a missing point is a row with empty x and y)"
        )


def _header(file: AnnotationFile, format: Format, path: Path) -> Header | None:
    needed = needs_size(format, file.options.flip_y)
    if format.native and not needed:
        return None
    try:
        header = read_header(path)
    except WorkbenchError as error:
        if needed:
            state = "unreadable" if path.exists() else "absent (--images names its folder)"
            raise BadRecord(f"the points need the size of {path.name}, which is {state}") from error
        return None
    if header.orientation != 1 and file.options.exif == "ask" and not format.native:
        raise file.refusal(
            f"has points on {path.name}, which has an EXIF rotation; say --exif upright if they were"
            " placed on the picture as it is shown, or --exif stored if on its unrotated pixels"
        )
    return header


def _example(
    file: AnnotationFile, format: Format, record: Record, key: Key, scheme: Scheme, header: Header | None
) -> Example:
    xy = np.array(record.points, dtype=np.float64).reshape(-1, 2)
    if (np.abs(xy) > MAX_COORDINATE).any():
        raise BadRecord("a coordinate is too large")
    twins = xy[xy[:, 0] == xy[:, 1], 0]
    if file.options.missing:
        xy[(xy == marker_value(file.options.missing)).all(axis=1)] = np.nan
    elif (
        len(twins) and Holds.STATES not in format.holds and (odd := np.intersect1d(twins, USUAL_MARKERS)).size
    ):
        raise BadRecord(f"{odd[0]:g}, {odd[0]:g} may be a gap (say --missing {odd[0]:g}, or --missing none)")
    gaps = np.isnan(xy).any(axis=1)
    xy[gaps] = np.nan
    given = np.array(record.states or [State.PLACED] * len(xy), dtype=np.uint8)
    undecided = (given == State.UNPLACED) | (given == State.PROPOSED)

    points, states = np.full((len(scheme), 2), np.nan), np.zeros(len(scheme))
    order = [scheme.index[name] for name in record.names] if record.names else slice(len(xy))
    points[order] = from_file(xy, format, file.options, header)
    states[order] = np.where(gaps, np.where(undecided, State.UNPLACED, State.MISSING), given)
    curves = (from_file(curve, format, file.options, header).tolist() for curve in record.curves)
    return Example(
        key,
        points,
        states,
        labels={name: value for name, value in record.labels.items() if value},
        scale=record.scale,
        unit=record.unit,
        mirrored=record.mirrored,
        curves=tuple(tuple(map(tuple, curve)) for curve in curves),
        doubt=record.doubt,
    )


def _note_strays(
    file: AnnotationFile, examples: dict[Key, Example], headers: dict[str, Header | None]
) -> None:
    outside = total = 0
    for key, example in examples.items():
        if header := headers[key.image]:
            outside += ((example.points < -1) | (example.points > upright_size(header))).any(axis=1).sum()
            total += np.isfinite(example.points[:, 0]).sum()
    if outside > total / 2:
        file.notes.append(
            f"Most points of {file.path.name} lie outside their images; they may not be pixels."
        )
