"""Which image, frame and object each record of a file is of."""

from collections import Counter, defaultdict
from itertools import count

import numpy as np

from workbench.contracts.annotation_file import AnnotationFile, Unplaceable
from workbench.contracts.formats import Format, Record
from workbench.data.decoders.video import frame_rate
from workbench.data.example import Key
from workbench.data.images import frame_times, has_steady_rate, is_video
from workbench.data.numbers import BadRecord
from workbench.io.read.locating import ImageFinder

Keyed = list[tuple[Key, Record]]


def keyed_records(file: AnnotationFile, format: Format, finder: ImageFinder, records: list[Record]) -> Keyed:
    """Each record that has a place, with its key. That of a run has the run's first frame."""
    if records and not any(record.image for record in records):
        records = _with_images(file, finder, records)
    images = finder.find_all((record.image for record in records if record.image), file.path)
    if format.seeks_by_time:
        for name, image in images.items():
            if isinstance(image, str) and _needs_renumbering(file, finder, image, name, records):
                own = [each for record in records if record.image == name for each in record.frame_by_frame()]
                records = [record for record in records if record.image != name] + _renumbered(
                    own, finder, image
                )
    keyed = []
    for record in _with_overlaps_apart(records):
        with file.record(record.where):
            image = images.get(record.image) or BadRecord("it names no image")
            if isinstance(image, BadRecord):
                raise BadRecord(str(image), image.option)
            keyed.append((Key(image, _frame(record, image, finder), record.object), record))
    return keyed if format.native else _with_objects_numbered(keyed)


def _last_frame(record: Record) -> int:
    return record.frame if record.run is None else int(record.run.frames.max())


def _with_images(file: AnnotationFile, finder: ImageFinder, records: list[Record]) -> list[Record]:
    """Records that only count their slices mean the stack, or the series of pictures, beside the file."""
    slices = max(map(_last_frame, records)) + 1
    stack = file.namesake()
    images = [] if stack and file.frame_count(stack) >= slices else finder.beside(file.path)
    if len(images) == 1 and finder.frames(images[0]) >= slices:
        stack = str((finder.root / images[0]).absolute())
    elif 1 < slices <= len(images) and all(finder.frames(each) <= 1 for each in images):
        file.notes.append(f"{file.path.name} names no images: its slices are taken as {images[0]} onwards.")
        records = [each for record in records for each in record.frame_by_frame()]
        for record in records:
            record.image = str((finder.root / images[record.frame]).absolute())
            record.frame = 0
            record.plane = {}
        return records
    elif file.on_images and (images or not stack):
        raise Unplaceable(
            f"{file.path.name} names no images, and its {slices} slice(s) do not match the {len(images)}"
            " image(s) beside it; give the image, stack or folder with --images.",
            "images",
        )
    for record in records:
        record.image = stack or file.path.stem
    return records


def _needs_renumbering(
    file: AnnotationFile, finder: ImageFinder, image: str, name: str, records: list[Record]
) -> bool:
    """Whether the frames of the image that the file calls `name` follow the clock. Asks, if that matters."""
    choice = file.options.frame_numbers
    if choice == "counted" or not is_video(image) or not finder.frames(image):
        return False
    if has_steady_rate(finder.root / image):
        return False
    if choice == "ask" and any(_last_frame(record) for record in records if record.image == name):
        raise file.refusal(
            f"has points on {image}, which has a variable rate or dropped frames, so programs number its frames"
            " differently; say --frame-numbers counted if they were read one after another, as a network reads"
            " them, or --frame-numbers timed if they were found by seeking, and then check the points",
            "frame_numbers",
        )
    return choice == "timed"


def _renumbered(records: list[Record], finder: ImageFinder, image: str) -> list[Record]:
    """The records, each on the picture that shows at its frame's time if the video is played at its usual rate."""
    times = frame_times(finder.root / image)
    rate = frame_rate(finder.root / image)
    if times is None or rate is None:
        return records
    ticks = np.round(times * float(rate))
    first_seen: dict[int, int] = {}  # a picture that is held through a gap has several numbers; one is kept
    kept = []
    for record in sorted(records, key=lambda record: record.frame):
        picture = int(ticks.searchsorted(record.frame, "right")) - 1
        if first_seen.setdefault(picture, record.frame) == record.frame:
            record.frame = picture
            kept.append(record)
    return kept


def _with_overlaps_apart(records: list[Record]) -> list[Record]:
    """The records, with runs taken apart where an individual is in a frame twice, or a nameless one has company."""
    videos = {record.image for record in records if record.run}
    frames: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
    for record in records:
        if record.image in videos:
            frames[record.image, record.object].append(
                record.run.frames if record.run else np.array([record.frame])
            )
    overlapping = set()
    for (image, name), parts in frames.items():
        own = np.concatenate(parts)
        others = (
            part for other in frames if other[0] == image and other[1] and not name for part in frames[other]
        )
        if len(np.unique(own)) < len(own) or any(np.isin(part, own).any() for part in others):
            overlapping.add(image)
    return [
        each
        for record in records
        for each in (record.frame_by_frame() if record.image in overlapping else [record])
    ]


def _with_objects_numbered(keyed: Keyed) -> Keyed:
    """The same, with numbers for the objects that share a frame and have no names."""
    crowds = Counter(key[:2] for key, _ in keyed)
    named = {key for key, _ in keyed}
    numbers: dict[Key, count[int]] = defaultdict(lambda: count(1))
    for index, (key, record) in enumerate(keyed):
        if not key.object and crowds[key[:2]] > 1:
            free = (key._replace(object=str(number)) for number in numbers[key])
            keyed[index] = next(each for each in free if each not in named), record
    return keyed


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
    last = _last_frame(record) if record.run else frame
    if last and last >= finder.frames(image) > 1:
        raise BadRecord(f"{image} has {finder.frames(image)} frame(s), so none is number {last} from 0")
    return frame
