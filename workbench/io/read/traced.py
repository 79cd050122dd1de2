"""Turning the lines that were traced in an annotation file into curves of the scheme.

It is done after a folder's files have been merged, since each file may trace its own number of points.
"""

import logging
from dataclasses import replace

from workbench.data.image_set import ImageSet
from workbench.data.project import Project
from workbench.data.scheme import Scheme
from workbench.data.store import singles_of
from workbench.io.parsing import formats
from workbench.morphometrics.traces import curves_as_traces, onto_curves, traces_as_curves, without_curves

log = logging.getLogger("workbench")


def _in_order(images: ImageSet) -> bool:
    """Whether the set came from a format in which each record's curves have one order."""
    suffixes = {suffix for format in formats() if format.ordered_curves for suffix in format.suffixes}
    return any(source.suffix.lower() in suffixes for source in images.sources)


def _has_traces(images: ImageSet) -> bool:
    return any(example.curves for example in singles_of(images.examples))


def _mostly_traced(images: ImageSet) -> bool:
    """Whether most annotated examples have traces. If not, curves would leave most of them unfinished."""
    traced = [bool(each.curves) for each in images if each.curves or each.states.any()]
    return sum(traced) > len(traced) / 2


def with_curves(images: ImageSet) -> ImageSet:
    """A set that has just been read, with its traces as curves if they correspond. Remarks are logged."""
    if not _has_traces(images) or not _in_order(images) or images.scheme.curves:
        return images
    if not _mostly_traced(images):
        log.warning("Half or more of the examples in %s have no curves, so those stay traces.", images.name)
        return images
    images, notes = traces_as_curves(images)
    for note in notes:
        log.warning("%s", note)
    return images


def under_curves_of(scheme: Scheme, images: ImageSet) -> ImageSet:
    """The set with its traces on the curves of `scheme`, if it is a bare copy of such a set."""
    return onto_curves(images, scheme) if scheme.curves and _in_order(images) else images


def for_project(project: Project, images: ImageSet) -> ImageSet:
    """A set that is to be imported, with its traces as the project keeps them."""
    scheme = project.scheme
    if not (images.scheme.curves or _has_traces(images)) or not _in_order(images):
        return images
    if scheme.curves:
        return onto_curves(images, scheme)
    if without_curves(images.scheme).names == Scheme.numbered(len(scheme)).names:
        images = curves_as_traces(images)[0]
        renamed = dict(zip(images.scheme.names, scheme.names, strict=True))
        images = replace(images, scheme=images.scheme.with_landmarks(scheme.names, renamed))
    elif scheme.names:
        return images
    keeps_traces = any(example.curves for example in project.examples.singles.values())
    return traces_as_curves(images)[0] if _mostly_traced(images) and not keeps_traces else images
