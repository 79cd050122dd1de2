"""From one annotation file to examples on images."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from workbench.contracts.annotation_file import Unplaceable
from workbench.contracts.formats import AnnotationFile, Format, Record
from workbench.data.decoders import Header
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.images import is_image, is_video, suffix_of, upright_size
from workbench.data.numbers import MAX_COORDINATE, BadRecord, marker_value
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.io.coordinates import from_file, needs_size, stretch_of, uncalibrate
from workbench.io.outputs import NOT_ON_IMAGES
from workbench.io.parsing import parse, scheme_of
from workbench.io.read.locating import ImageFinder

USUAL_MARKERS = (0, -1, -9, -99, -999, -9999, 9999)  # what tools put as both x and y of a missing point


@dataclass(frozen=True)
class Reading:
    """The good examples, an error for each bad record, and other things worth saying."""

    images: ImageSet
    problems: list[WorkbenchError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    by_name: bool = True  # the landmarks are known by their names, and not only by their order


def read_file(file: AnnotationFile, format: Format, finder: ImageFinder) -> Reading:
    """Parse a file, and put its records on the images that `finder` knows."""
    records = parse(file, format)
    if file.on_images and any(NOT_ON_IMAGES in record.labels.values() for record in records):
        raise file.unrelated("was exported for statistics, so its points no longer lie on their images")
    if format.calibrated == "never":  # those are checked once they are pixels
        _check_pixels(file, format, records)
    scheme = scheme_of(file, format, records)
    examples = place_records(file, format, finder, records, scheme, format.partial)
    if not examples and not file.problems:
        raise file.unrelated("holds no landmarks")
    if file.on_images:
        _note_strays(file, format, finder, examples)
    images = ImageSet(finder.root, scheme, tuple(examples), file.path.name, tuple(file.sources))
    by_name = any(record.names for record in records) or not "".join(scheme.names).isdigit()
    return Reading(images, file.problems, file.notes, by_name)


def place_records(
    file: AnnotationFile,
    format: Format,
    finder: ImageFinder,
    records: list[Record],
    scheme: Scheme,
    partial: bool = False,
) -> list[Example]:
    """Put records on their images, in `scheme` order. If `partial`, they may lack landmarks."""
    keyed = _keys(file, format, finder, records)
    if format.calibrated != "never":
        by_image = defaultdict(list)
        for key, record in keyed:
            by_image[key.image].append(record)
        for image, own in by_image.items():
            if header := finder.header(image):
                uncalibrate(file, format, own, header)
        _check_pixels(file, format, records)
    markers = _possible_markers(file, format, records)
    examples: dict[Key, Example] = {}
    for key, record in keyed:
        with file.record(record.where):
            if key in examples:
                raise BadRecord(f"{key} is given twice")
            _check_landmarks(record, key, scheme, partial)
            header = _header(file, format, finder, key.image)
            example = _example(file, format, record, key, scheme, header, markers)
            examples[key] = with_spacing(example, header)
    return list(examples.values())


def may_state_spacing(image: str) -> bool:
    """Whether an image is of a kind that can state the size or aspect of its pixels, so is worth opening."""
    return suffix_of(image) in (".tif", ".tiff", ".dcm", ".dicom") or is_video(image) or not is_image(image)


def with_spacing(example: Example, header: Header | None) -> Example:
    """The example with the scale and the aspect that its image states, where it has none of its own."""
    if header is None:
        return example
    spacing = header.spacing
    if spacing and not spacing.nominal and example.scale is None:
        example = replace(example, scale=spacing.width / spacing.magnification, unit=spacing.unit)
    return replace(example, aspect=header.aspect) if example.aspect == 1 != header.aspect else example


def _keys(
    file: AnnotationFile, format: Format, finder: ImageFinder, records: list[Record]
) -> list[tuple[Key, Record]]:
    """The image, frame and object of each record that has a place."""
    if records and not any(record.image for record in records):
        _name_images(file, finder, records)
    images = finder.find_all((record.image for record in records if record.image), file.path)
    keyed = []
    for record in records:
        with file.record(record.where):
            image = images.get(record.image) or BadRecord("it names no image")
            if isinstance(image, BadRecord):
                raise BadRecord(str(image), image.option)
            keyed.append((Key(image, _frame(record, image, finder), record.object), record))
    if format.native:
        return keyed
    # Objects that share a frame and have no names are numbered.
    crowds = Counter(key[:2] for key, _ in keyed)
    named = {key for key, _ in keyed}
    numbers: dict[Key, count[int]] = defaultdict(lambda: count(1))
    for index, (key, record) in enumerate(keyed):
        if not key.object and crowds[key[:2]] > 1:
            free = (key._replace(object=str(number)) for number in numbers[key])
            keyed[index] = next(each for each in free if each not in named), record
    return keyed


def _name_images(file: AnnotationFile, finder: ImageFinder, records: list[Record]) -> None:
    """Records that only count their slices mean the stack, or the run of images, beside the file."""
    slices = max(record.frame for record in records) + 1
    stack = file.namesake()
    images = [] if stack and file.frame_count(stack) >= slices else finder.beside(file.path)
    if len(images) == 1 and finder.frames(images[0]) >= slices:
        stack = str((finder.root / images[0]).absolute())
    elif 1 < slices <= len(images) and all(finder.frames(each) <= 1 for each in images):
        file.notes.append(f"{file.path.name} names no images: its slices are taken as {images[0]} onwards.")
        for record in records:
            record.image = str((finder.root / images[record.frame]).absolute())
            record.frame = 0
            record.plane = {}
        return
    elif file.on_images and (images or not stack):
        raise Unplaceable(
            f"{file.path.name} names no images, and its {slices} slice(s) do not match the {len(images)}"
            " image(s) beside it; give the image, stack or folder with --images.",
            "images",
        )
    for record in records:
        record.image = stack or file.path.stem


def _frame(record: Record, image: str, finder: ImageFinder) -> int:
    """The record's frame, counted through all the pages of its image."""
    frame = record.frame
    header = finder.header(image) if record.plane else None
    layout = header.hyperstack if header else None
    # In a stack that has no depth, ImageJ's "slice" is simply the page.
    if layout and (layout.slices > 1 or record.plane.keys() != {"slice"}):
        for axis, length in zip(("channel", "slice", "time"), layout[:3], strict=True):
            if record.plane.get(axis, 0) >= length:
                raise BadRecord(f"{image} has no {axis} {record.plane[axis] + 1}")
        frame = layout.frame(**record.plane)
    elif (len(record.plane) > 1 or "channel" in record.plane) and finder.frames(image) > 1:
        raise BadRecord(f"{image} does not say how its channels, slices and times are arranged")
    if frame and frame >= finder.frames(image) > 1:
        raise BadRecord(f"{image} has {finder.frames(image)} frame(s), so none is number {frame} from 0")
    return frame


def _check_pixels(file: AnnotationFile, format: Format, records: list[Record]) -> None:
    if format.relative or not file.on_images:
        return
    fractions = 0
    for value in (value for record in records for point in record.points for value in point):
        if abs(value) > 1:
            return
        if 0 < abs(value) < 1:
            fractions += 1
    if fractions > 2:  # more than one point's worth
        raise file.unrelated("has coordinates that are not pixels: all lie between -1 and 1")


def _check_landmarks(record: Record, key: Key, scheme: Scheme, partial: bool) -> None:
    if record.names is None:
        if record.points and len(record.points) != len(scheme):
            raise BadRecord(f"{key} has {len(record.points)} points, not {len(scheme)}")
        return
    if unknown := [name for name in record.names if name not in scheme.index]:
        others = "is not in the model" if partial else "the other images lack"
        raise BadRecord(f"{key} has the landmark '{unknown[0]}', which {others}")
    if len(set(record.names)) < len(record.names):
        raise BadRecord(f"{key} has '{Counter(record.names).most_common(1)[0][0]}' twice")
    if len(record.names) < len(scheme) and not partial:
        lacking = next(name for name in scheme.names if name not in record.names)
        raise BadRecord(
            f"{key} has {len(record.names)} of the {len(scheme)} landmarks and lacks '{lacking}'"
            " (a missing point is a row with empty x and y)"
        )


def _header(file: AnnotationFile, format: Format, finder: ImageFinder, image: str) -> Header | None:
    """The image's header, where the points need it or could gain from it."""
    needed = needs_size(format, file.options.flip_y)
    if format.native and not needed and not may_state_spacing(image):
        return None
    header = finder.header(image)
    if header is None and needed and (file.on_images or format.relative):
        name = image.rpartition("/")[2]
        if image in finder.absent:
            cause = f"the points need the size of {name}, which is absent (--images names its folder)"
            raise BadRecord(cause, "images")
        raise BadRecord(f"the points need the size of {name}, which is unreadable")
    if header and header.orientation != 1 and file.options.exif == "ask" and not format.native:
        raise file.refusal(
            f"has points on {image}, which has an EXIF rotation; say --exif upright if they were"
            " placed on the picture as it is shown, or --exif stored if on its unrotated pixels",
            "exif",
        )
    return header


def _possible_markers(file: AnnotationFile, format: Format, records: list[Record]) -> set[float]:
    """The numbers that, as both x and y of a point, may stand for a gap in this file."""
    if file.options.missing or file.states_stated:
        return set()
    markers: set[float] = set(USUAL_MARKERS)
    origins = ([x == y == 0 for x, y in record.points] for record in records if record.points)
    first = next(origins, [])
    if not format.per_image and first.count(True) == 1 and all(each == first for each in origins):
        markers.remove(0)  # one landmark is the origin throughout
    points = (point for record in records for point in record.points)
    if not file.on_images and any(x != y and min(x, y) < 0 for x, y in points):
        markers -= {0, -1}  # centred shapes
    return markers


def _marked_points(
    file: AnnotationFile, record: Record, markers: set[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The record's (n, 2) coordinates with NaN for every gap, and the (n,) states of its points."""
    xy = np.array(record.points, dtype=np.float64).reshape(-1, 2)
    states = np.array(record.states or [State.PLACED] * len(xy), dtype=np.uint8)
    if (np.abs(xy) > MAX_COORDINATE).any():
        raise BadRecord("a coordinate is too large")
    if len(xy) > 1 and not xy.any():  # how geomorph and others fill a specimen that nobody has reached
        return np.full_like(xy, np.nan), np.full_like(states, State.UNPLACED)
    undecided = (states == State.UNPLACED) | (states == State.PROPOSED)
    if odd := markers.intersection(xy[(xy[:, 0] == xy[:, 1]) & ~undecided, 0]):
        text = f"{min(odd):g}"
        raise BadRecord(f"{text}, {text} may be a gap (say --missing {text}, or --missing none)", "missing")
    gaps = np.isnan(xy).any(axis=1)
    if file.options.missing:
        gaps |= (xy == marker_value(file.options.missing)).all(axis=1)
    xy[gaps] = np.nan
    return xy, np.where(gaps, np.where(undecided, State.UNPLACED, State.MISSING), states)


def _example(
    file: AnnotationFile,
    format: Format,
    record: Record,
    key: Key,
    scheme: Scheme,
    header: Header | None,
    markers: set[float],
) -> Example:
    xy, given_states = _marked_points(file, record, markers)
    stretch = stretch_of(record, format, file.options, header)
    order = [scheme.index[name] for name in record.names] if record.names else slice(len(xy))
    points = np.full((len(scheme), 2), np.nan)
    points[order] = from_file(xy, format, file.options, header, stretch)
    states = np.full(len(scheme), State.UNPLACED)
    states[order] = given_states
    curves = [from_file(curve, format, file.options, header, stretch) for curve in record.curves]
    if not all((np.abs(curve) <= MAX_COORDINATE).all() for curve in curves):
        raise BadRecord("a curve has a coordinate that is too large, or is not a number")
    return Example(
        key,
        points,
        states,
        labels={name: value for name, value in record.labels.items() if value},
        scale=record.scale,
        unit=record.unit,
        mirrored=record.mirrored,
        curves=tuple(tuple(map(tuple, curve.tolist())) for curve in curves),
        doubt=record.doubt,
        aspect=record.aspect,
        foreign={format.name: record.foreign} if record.foreign else {},
    )


def _note_strays(file: AnnotationFile, format: Format, finder: ImageFinder, examples: list[Example]) -> None:
    """Say which images are absent or have moved, and if the points miss those that are there."""
    name = file.path.name
    if absent := sorted({example.key.image for example in examples} & finder.absent):
        file.notes.append(f"{name} has points for {len(absent)} absent image(s), such as {absent[0]}.")
    if finder.guesses:
        written, found = finder.guesses.popitem()
        finder.guesses.clear()
        file.notes.append(
            f"{name} names the folder {written}, which is gone; its images were found in {found}."
        )
    outside = 0
    total = 0
    for example in () if format.native else examples:
        if header := finder.header(example.key.image):
            outside += ((example.points < -1) | (example.points > upright_size(header))).any(axis=1).sum()
            total += np.isfinite(example.points[:, 0]).sum()
    if outside > total / 2:
        file.notes.append(f"Most points of {name} lie outside their images; they may not be pixels.")
