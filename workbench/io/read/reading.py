"""From one annotation file to examples on images."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from workbench.contracts.annotation_file import AnnotationFile
from workbench.contracts.formats import Format, Record, RecordRun
from workbench.data.blocks import Block
from workbench.data.decoders import Header
from workbench.data.example import Example, Key, State
from workbench.data.image_set import ImageSet
from workbench.data.images import DECODERS, is_video, suffix_of, upright_size
from workbench.data.numbers import MAX_COORDINATE, BadRecord
from workbench.data.scheme import Scheme
from workbench.data.store import ExampleStore
from workbench.errors import WorkbenchError
from workbench.io.coordinates import from_file, needs_size, stretch_of, uncalibrate
from workbench.io.outputs import NOT_ON_IMAGES
from workbench.io.parsing import parse_with_runs, scheme_of
from workbench.io.read.gaps import Markers, find_markers, points_and_states
from workbench.io.read.keys import keyed_records
from workbench.io.read.locating import ImageFinder
from workbench.io.read.not_pixels import check_fit_images, check_not_fractions


@dataclass(frozen=True)
class Reading:
    """The good examples, an error for each bad record, and other things worth saying."""

    images: ImageSet
    problems: list[WorkbenchError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    by_name: bool = True  # the landmarks are known by their names, and not only by their order


def read_file(file: AnnotationFile, format: Format, finder: ImageFinder) -> Reading:
    """Parse a file, and put its records on the images that `finder` knows."""
    records = parse_with_runs(file, format)
    if file.on_images and any(NOT_ON_IMAGES in record.labels.values() for record in records):
        raise file.unrelated("was exported for statistics, so its points no longer lie on their images")
    if format.calibrated == "never":  # the others are checked once they are pixels
        check_not_fractions(file, format, records)
    scheme = scheme_of(file, format, records)
    examples, blocks = _place(file, format, finder, records, scheme, format.partial)
    if not (examples or blocks or file.problems):
        raise file.unrelated("holds no landmarks")
    if file.on_images:
        _note_strays(file, format, finder, examples + [block.example(0) for block in blocks])
    all_examples = ExampleStore.of(examples, blocks).as_sequence() if blocks else tuple(examples)
    images = ImageSet(finder.root, scheme, all_examples, file.path.name, tuple(file.sources))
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
    examples, blocks = _place(file, format, finder, records, scheme, partial)
    return examples + [example for block in blocks for example in block]


def _place(
    file: AnnotationFile,
    format: Format,
    finder: ImageFinder,
    records: list[Record],
    scheme: Scheme,
    partial: bool,
) -> tuple[list[Example], list[Block]]:
    """An example for each plain record, and a block for each run."""
    keyed = keyed_records(file, format, finder, records)
    if format.calibrated != "never":
        by_image = defaultdict(list)
        for key, record in keyed:
            by_image[key.image].append(record)
        for image, own in by_image.items():
            if header := finder.header(image):
                uncalibrate(file, format, own, header)
        check_not_fractions(file, format, records)
    markers = find_markers(file, format, records)
    check_fit_images(file, format, finder, keyed, markers)
    examples: dict[Key, Example] = {}
    blocks = []
    for key, record in keyed:
        with file.record(record.where):
            if key in examples:
                raise BadRecord(f"{key} is given twice")
            _check_landmarks(record, key, scheme, partial)
            header = _header(file, format, finder, key.image)
            example = with_spacing(_example(file, format, record, key, scheme, header, markers), header)
            if record.run:
                blocks.append(_block(file, format, record, record.run, scheme, header, example))
                record.run = None  # an hour of it is not to be held twice
            else:
                examples[key] = example
    return list(examples.values()), blocks


def may_state_spacing(image: str) -> bool:
    """Whether an image is of a kind that can state the size or aspect of its pixels, so is worth opening."""
    suffix = suffix_of(image)  # a DICOM file may have any
    return suffix in (".tif", ".tiff", ".dcm", ".dicom") or is_video(image) or suffix not in DECODERS


def with_spacing(example: Example, header: Header | None) -> Example:
    """The example with the scale and the aspect that its image states, where it has none of its own."""
    if header is None:
        return example
    spacing = header.spacing
    if spacing and not spacing.nominal and example.scale is None:
        example = replace(example, scale=spacing.width / spacing.magnification, unit=spacing.unit)
    return replace(example, aspect=header.aspect) if example.aspect == 1 != header.aspect else example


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
        raise BadRecord(
            f"the points need the size of {name}, but {finder.unreadable.get(image, 'it is absent')}"
        )
    if header and header.orientation != 1 and file.options.exif == "ask" and not format.native:
        raise file.refusal(
            f"has points on {image}, which has an EXIF rotation; say --exif upright if they were"
            " placed on the picture as it is shown, or --exif stored if on its unrotated pixels",
            "exif",
        )
    return header


def _example(
    file: AnnotationFile,
    format: Format,
    record: Record,
    key: Key,
    scheme: Scheme,
    header: Header | None,
    markers: Markers,
) -> Example:
    xy, given_states = points_and_states(record, markers)
    stretch = stretch_of(record, format, file.options, header)
    order = _order(record, scheme)
    points = np.full((len(scheme), 2), np.nan)
    points[order] = from_file(xy, format, file.options, header, stretch)
    states = np.full(len(scheme), State.UNPLACED)
    states[order] = given_states
    curves = [from_file(curve, format, file.options, header, stretch) for curve in record.curves]
    if not all((np.abs(curve) <= MAX_COORDINATE).all() for curve in curves):
        raise BadRecord("a curve has a coordinate that is too large, or is not a number")
    of_proposals = {
        name: tuple(np.where(states == State.PROPOSED, values, np.nan).tolist())
        for name, values in _kept_columns(record.columns, order, len(scheme)).items()
    }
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
        radius90=of_proposals.get("radius90", ()),
        likelihood=of_proposals.get("likelihood", ()),
        status=next(iter(record.columns.get("status", ())), ""),
        flag=next(iter(record.columns.get("flag", ())), ""),
    )


def _block(
    file: AnnotationFile,
    format: Format,
    record: Record,
    run: RecordRun,
    scheme: Scheme,
    header: Header | None,
    like: Example,
) -> Block:
    """A record's run, converted as `_example` converted its first frame into `like`."""
    if (np.abs(run.points) > MAX_COORDINATE).any():
        raise BadRecord("a coordinate is too large, in this frame or a later one")
    stretch = stretch_of(record, format, file.options, header)
    placed = from_file(run.points, format, file.options, header, stretch).reshape(run.points.shape)
    placed[np.isnan(placed).any(axis=2)] = np.nan
    if len(scheme) > 1:
        placed[~run.points.any(axis=(1, 2))] = np.nan  # a frame of zeros has no points
    order = _order(record, scheme)
    points = np.full((len(placed), len(scheme), 2), np.nan)
    points[:, order] = placed
    columns = _kept_columns(run.columns, order, len(scheme))
    for values in columns.values():
        values[np.isnan(points[..., 0])] = np.nan
    return Block.of_track(
        like, run.frames, points, doubt=np.nan if run.doubt is None else run.doubt, **columns
    )


def _order(record: Record, scheme: Scheme) -> list[int]:
    """Where each of a record's points stands in the scheme."""
    return [scheme.index[name] for name in record.names] if record.names else list(range(len(record.points)))


def _kept_columns(columns: Mapping[str, ArrayLike], order: list[int], count: int) -> dict[str, np.ndarray]:
    """The likelihoods and radii (..., count) in the scheme's order, of those that are given."""
    kept = {}
    for name, most in (("likelihood", 1), ("radius90", np.inf)):  # a network's scores can pass 1
        if name in columns:
            given = np.clip(np.asarray(columns[name], float), 0, most)
            kept[name] = np.full((*given.shape[:-1], count), np.nan)
            kept[name][..., order] = given
    return kept


def _note_strays(file: AnnotationFile, format: Format, finder: ImageFinder, examples: list[Example]) -> None:
    """Say which images are absent, unreadable or in another folder, and if the points miss those that are there."""
    name = file.path.name
    if absent := sorted({example.key.image for example in examples} & finder.absent):
        file.notes.append(f"{name} has points for {len(absent)} absent image(s), such as {absent[0]}.")
    if unreadable := sorted({example.key.image for example in examples} & finder.unreadable.keys()):
        cause = finder.unreadable[unreadable[0]]
        file.notes.append(f"{name} has points for {len(unreadable)} image(s) that cannot be read: {cause}.")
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
