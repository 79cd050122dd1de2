"""One set to learn from, made of several."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from workbench.data.example import Example, Key
from workbench.data.files import relative_path
from workbench.data.image_set import ImageSet
from workbench.data.kept_examples import EncodedPicture, Pictures, pixel_digest, stored_pictures
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError

log = logging.getLogger("workbench")


def joined(sets: Sequence[ImageSet]) -> ImageSet:
    """The annotated examples of all the sets, under the first's landmarks. `ImageSet.joined_with` has the rules."""
    first = sets[0]
    scheme = next((each.scheme for each in sets if len(each.scheme)), first.scheme)
    examples: list[Example] = []
    pictures = {}
    seen: set[str] = set()  # the digests of the pictures that earlier sets have annotated
    for number, images in enumerate(sets):
        own = _under(scheme, images, first.name) if number else images.annotated()
        digests = _digests(own)
        stored = stored_pictures(images)
        for example in own:
            if digests[example.key[:2]] in seen:
                continue
            name = example.key.image
            if name in stored:
                name = f"{images.name} ({number + 1})/{name}" if number else name
                pictures[name] = stored[example.key.image]
            elif number:
                name = relative_path(images.path(example.key), first.root)
            examples.append(replace(example, key=example.key._replace(image=name)))
        seen.update(digests.values())
    sources = tuple(source for each in sets for source in each.sources)
    return replace(first, scheme=scheme, examples=tuple(examples), sources=sources, arrays=Pictures(pictures))


def _under(scheme: Scheme, images: ImageSet, first: str) -> ImageSet:
    """The examples of a further set that can be learned from under a scheme, or an error that says why none can."""
    annotated = images.annotated()
    if not annotated:
        raise WorkbenchError(f"{images.name} has no annotated examples to learn from.")
    other = images.scheme
    if len(other) != len(scheme) and all(
        each.names == Scheme.numbered(len(each)).names for each in (other, scheme)
    ):
        raise WorkbenchError(
            f"{images.name} has {len(other)} landmarks and {first} has {len(scheme)}, and both only number them."
            " Name them, so that they can be matched."
        )
    order = scheme.positions_in(other)
    # The fifth of ten semilandmarks is not where the fifth of twenty is.
    runs = {curve.landmarks for curve in other.curves}
    for curve in scheme.curves:
        own = scheme.indices(curve.semilandmarks)
        if runs and curve.landmarks not in runs and (order[own] >= 0).any():
            order[own] = -1
            log.warning(
                "The curve '%s' has other points in %s, so is not learned from there.",
                curve.name,
                images.name,
            )
    usable = (
        replace(annotated, scheme=scheme).subset(each.rearranged(order) for each in annotated).annotated()
    )
    shared = int((order >= 0).sum())
    if not usable:
        raise WorkbenchError(
            f"{images.name} has only {shared} of the {len(scheme)} landmarks of {first}, which is too few to learn"
            " from. Landmarks match by name."
        )
    if shared < len(scheme):
        log.warning("%s has %d of the %d landmarks of %s.", images.name, shared, len(scheme), first)
    return usable


def _digests(images: ImageSet) -> dict[tuple[str, int], str]:
    """The digest of each frame's picture. One that cannot be read has its path, and is left for training to report."""
    digests = {}
    for frame, example in {each.key[:2]: each for each in images}.items():
        picture = stored_pictures(images).get(example.key.image)
        try:
            digests[frame] = (
                picture.digest
                if isinstance(picture, EncodedPicture)
                else pixel_digest(images.pixels(example))
            )
        except WorkbenchError:
            digests[frame] = str(Key(str(images.path(example.key).resolve()), example.key.frame))
    return digests
