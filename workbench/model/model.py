"""A trained model: finding objects, fitting them and following it."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.appearance.identity import Identity
from workbench.appearance.model import Appearance, NoAppearanceError
from workbench.contracts.component import Arrays, errors_attributed_to
from workbench.contracts.estimate import Estimate
from workbench.contracts.image import ImageLike, PreparedImage, prepare
from workbench.contracts.search import Detection, Hands, Start
from workbench.data.files import replacing
from workbench.data.image_set import ImageSet
from workbench.data.kept_examples import append_examples
from workbench.data.scheme import Scheme
from workbench.errors import WorkbenchError
from workbench.geometry.mirror_images import is_mirror_image
from workbench.geometry.pins import Pins
from workbench.geometry.pose import make_pose, object_size
from workbench.geometry.shape_prior import ShapePrior
from workbench.model.file.archive import Contents, write_archive
from workbench.model.finding import NEAR_TIE, best_fit, coincides, every_fit, fit_at, refined
from workbench.model.fit import Fit, Status
from workbench.model.networks import network_of
from workbench.model.pipeline import Pipeline, whole_scene
from workbench.model.recipe import Recipe
from workbench.model.training.crops import fingerprint, overlaps
from workbench.parallel import Progress, one_blas_thread, silent

if TYPE_CHECKING:
    from workbench.batch.library import Fits, Images, Objects

PinsLike = Mapping[int, Sequence[float] | np.ndarray] | Pins | None

_NO_PINS = Pins.at({})
# How far an object may lie from where the network looked, in object sizes, before another look is worth its cost.
_SLACK = 0.1
_FINAL_SLACK = 0.04  # once, for the best of the locator's starts
_FAR = 0.2  # of the object's size: if most pins are this far from a fit, it may have the wrong pose
# A pin this far from a fit, in object sizes, shows a wrong place and not just an inexact one.
_MISTAKE = 0.05


class LazyAppearance:
    """An appearance model, the means to learn it when it is first wanted, or None where there can be none."""

    def __init__(self, source: Appearance | Callable[[], Appearance] | None) -> None:
        self._source = source
        self._lock = threading.Lock()

    @property
    def exists(self) -> bool:
        """Whether `get` has anything to give. Asking learns nothing."""
        return self._source is not None

    def get(self) -> Appearance:
        """The appearance model. Once it is learned, the training crops are let go."""
        with self._lock:
            if self._source is None:
                raise NoAppearanceError
            if not isinstance(self._source, Appearance):
                with one_blas_thread():
                    self._source = self._source()
            return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy, or a pickle for another process, carries the model and not the crops or the lock.
        return LazyAppearance, (self.get() if self.exists else None,)


@dataclass(frozen=True, repr=False)
class Model:
    """What training learned. Get one from `workbench.train` or `workbench.load_model`.

    It keeps no state between fits, so one model serves many threads.

    Attributes
    ----------
    scheme : Scheme
        The n landmarks. `scheme.names` has their names.
    recipe : Recipe
        The methods and options that it was trained with.
    example_count : int
        How many examples it learned from.
    notes : sequence of str
        What training reduced or left out.

    Examples
    --------
    The examples of its methods use these two names.

    >>> images = workbench.open_set(workbench_samples.folder("leaves"))
    >>> model = workbench.train(images[:3], workbench.Recipe.preset("light"))
    >>> model.example_count
    3
    """

    scheme: Scheme
    recipe: Recipe
    prior: ShapePrior
    locator: Arrays
    pipeline: Pipeline
    lazy_appearance: LazyAppearance
    identity: Identity | None
    example_count: int  # of those that it was really trained on
    fingerprints: np.ndarray  # of their images
    hands: Hands  # which it expects, and how firmly
    notes: Sequence[str]  # what training had to say
    most_objects: int = 1  # that any training image held

    def __repr__(self) -> str:
        return (
            f"<Model: {len(self.scheme)} landmarks, from {self.example_count} examples;"
            f" fitter {self.recipe.fitter.name}, encoder {self.recipe.encoder.name}>"
        )

    @property
    def held_out_error(self) -> float | None:
        """Its mean error on training images that it had not seen, as a share of the object's size.

        It is None if no image could be held out, and for a model from before this was measured.
        """
        return self.pipeline.calibration.held_out_error or None

    @property
    def is_scene(self) -> bool:
        """Whether its landmarks have no pose in common, so that it looks at whole frames and needs no start."""
        return self.pipeline.scene is not None

    @property
    def has_appearance(self) -> bool:
        """Whether it can have an appearance model, which two landmarks, or any in a line, cannot."""
        return self.lazy_appearance.exists

    @property
    def appearance(self) -> Appearance:
        """The appearance model, which is learned now if nothing has needed it. Raises `NoAppearanceError`."""
        return self.lazy_appearance.get()

    def fit(
        self,
        pixels: ImageLike,
        start: ArrayLike | None = None,
        pins: PinsLike = None,
        mirrored: bool | None = None,
    ) -> Fit:
        """Place the landmarks on one object in an image.

        Parameters
        ----------
        pixels : array
            The image, as (rows, columns) or (rows, columns, 3).
        start : array (n, 2), optional
            Where to begin, as (row, column). Without it, the object is searched for.
        pins : dict or Pins, optional
            Points that are known, as {landmark index: (row, column)}. The others follow them.
        mirrored : bool, optional
            Whether the image shows the object's mirror image. By default the start's own shape tells, or else both
            are tried.

        Returns
        -------
        Fit
            The points, and how sure the model is. If the object is not found, its `status` says so.

        Examples
        --------
        >>> pixels = images.pixels(images[-1])
        >>> fit = model.fit(pixels)
        >>> corrected = model.fit(pixels, fit.points, pins={0: fit.points[0] + 2})
        >>> float(corrected.radius90[0])
        0.0
        """
        image = prepare(pixels)
        pins = self._checked_pins(pins)
        if start is None:
            return self._find(image, pins, self._hands(mirrored))
        mean = self.prior.mean
        points = self._checked_start(start, image.shape)
        hands = self._hands(is_mirror_image(points, mean) if mirrored is None else mirrored)
        rounds = ([Start.at(self.prior.complete(points, hand), mean, hand)] for hand in hands.allowed)
        return best_fit(rounds, lambda start: self._corrected(image, start, pins), hands)

    def fit_all(
        self,
        images: "Images",
        objects: "Objects" = None,
        frames: range | slice | None = None,
        *,
        start: str | Path | None = None,
        pins: str | Path | None = None,
        scheduler: str | None = None,
        progress: Progress = silent,
    ) -> "Fits":
        """Fit many images on all the cores, as the command `fit` does.

        An image that cannot be read is logged and passed over. If the work on files is interrupted, the same call
        takes up where it stopped.

        Parameters
        ----------
        images : str, Path, ImageSet or sequence
            A file or a folder, a list of them, a set, or pictures as arrays. A set's own points are not used.
        objects : int or "all", optional
            How many objects to find in an image. By default it is one, unless a training image held several.
        frames : range or slice, optional
            The frames to take of each video, counting from 0. Each is fitted alone; `workbench.track` follows them.
        start, pins : str or Path, optional
            Tables of points to start from, and of a person's points to keep.
        scheduler : str, optional
            The address of a Dask scheduler whose workers do the work.
        progress : callable, optional
            Called with the share that is done, from 0 to 1, and a few words.

        Returns
        -------
        Fits
            A `Fit` for each object, with `to_dataframe` and `save`. Files are named from the current folder, or as
            their set names them.

        Examples
        --------
        >>> table = model.fit_all(images[-2:]).to_dataframe()
        >>> list(table.columns[:4])
        ['image', 'landmark', 'x', 'y']
        """
        from workbench.batch.library import fit_all

        return fit_all(
            self, images, objects, frames, start=start, pins=pins, scheduler=scheduler, progress=progress
        )

    def find(
        self, pixels: ImageLike, most: int | None = None, others: Sequence[np.ndarray] = ()
    ) -> list[Fit]:
        """Place the landmarks on every object in an image.

        Parameters
        ----------
        pixels : array
            The image, as (rows, columns) or (rows, columns, 3).
        most : int, optional
            How many objects to return at most.
        others : sequence of arrays (n, 2)
            The points of objects that are known or unwanted, which are passed over.

        Returns
        -------
        list of Fit
            Best first. None is lost, and no two are of one object.

        Examples
        --------
        >>> len(model.find(images.pixels(images[0])))
        1
        """
        image = prepare(pixels)
        taken = self._whole_shapes(others)
        for detections in self._detect(image, self.hands, every=True):
            fits = every_fit(detections, self._finder(image), self.prior.mean, self.hands, taken, most)
            # A round that shows a known object has the right size, so later ones would show nothing new.
            if fits or (detections and coincides(detections[0].points, taken)):
                return fits
        return []

    def find_at(
        self,
        pixels: ImageLike,
        place: ArrayLike,
        others: Sequence[np.ndarray] = (),
        hands: Hands | None = None,
        unless: np.ndarray | None = None,
    ) -> Fit | None:
        """Place the landmarks on the object that lies at a given place, such as a click.

        Parameters
        ----------
        pixels : array
            The image, as (rows, columns) or (rows, columns, 3).
        place : (row, column)
            Any place on the object.
        others : sequence of arrays (n, 2)
            The points of objects that are known or unwanted, which are passed over.
        hands : Hands, optional
            Whether to look for the object, its mirror image or both. By default, as the model expects.
        unless : array (n, 2), optional
            Points that are there already. If the object seems to lie as they do, nothing is fitted.

        Returns
        -------
        Fit or None
            The best fit there, however poor. It is None if there is no new object to fit.
        """
        image = prepare(pixels)
        near = np.array(place, np.float64)
        if near.shape != (2,) or not overlaps(near[None], image.shape):
            raise WorkbenchError(
                f"The place must be a (row, column) in the {image.shape[1]}×{image.shape[0]} image."
            )
        hands = hands or self.hands
        detections = next(self._detect(image, hands, every=True, near=near), [])
        taken = self._whole_shapes(others)
        return fit_at(near, detections, self._finder(image), self.prior.mean, hands, taken, unless)

    def estimate(self, pixels: ImageLike, start: np.ndarray, mirrored: bool = False) -> Estimate:
        """Each landmark's candidates, and its chance of showing, around a rough `start` (n, 2).

        It runs the network once. A model with no network gives the points of a fit as its only candidates.
        """
        image = prepare(pixels)
        if found := self.pipeline.estimate(image, Start.at(start, self.prior.mean, mirrored)):
            return found
        fit = self.fit(image, start, mirrored=mirrored)
        return Estimate.at(fit.points, fit.likelihood, float(fit.radius90.mean()))

    def follow(
        self, pixels: ImageLike, start: np.ndarray, mirrored: bool = False, estimate: Estimate | None = None
    ) -> Fit:
        """Refine points (n, 2) that are nearly right, without running the network.

        Without the image's `estimate`, it is slower than `fit` to see that a point is hidden or the object lost.
        """
        begin = Start.at(start, self.prior.mean, mirrored)
        image = prepare(pixels)
        search = self.pipeline.follow(image, begin, estimate)
        return Fit.judge(search, begin, _NO_PINS, image.shape, Status.DIVERGED)

    def track(
        self,
        pixels: ImageLike,
        previous: np.ndarray | None,
        pins: PinsLike = None,
        mirrored: bool | None = None,
    ) -> Fit:
        """Fit one frame from the points of the one before, and search afresh if that loses the object.

        This is for one object in frames that come one at a time, as from a camera. For a recording,
        `workbench.track` is more accurate.

        Parameters
        ----------
        pixels : array
            The frame, as (rows, columns) or (rows, columns, 3).
        previous : array (n, 2) or None
            The points in the frame before, or None for the first frame.
        pins, mirrored : optional
            As for `fit`.

        Returns
        -------
        Fit
        """
        image = prepare(pixels)
        if previous is None or not overlaps(previous, image.shape):
            return self.fit(image, None, pins, mirrored)
        followed = self.fit(image, previous, pins, mirrored)
        if followed.status is Status.OK:
            return followed
        afresh = self.fit(image, None, pins, mirrored)
        return min(afresh, followed, key=lambda fit: (fit.lost, fit.mismatch))

    def start_from(
        self, known: Mapping[int, Sequence[float] | np.ndarray], mirrored: bool = False
    ) -> np.ndarray:
        """A start (n, 2) for `fit`, from two or more known points as {landmark index: (row, column)}."""
        pins = self._checked_pins(known)
        if not _gives_pose(pins):
            raise WorkbenchError("A start needs two known points or more, at different places.")
        return self.prior.through(pins, mirrored)

    def complete(self, points: np.ndarray, mirrored: bool = False) -> np.ndarray:
        """A copy of `points` (n, 2) with each NaN filled in from the shape prior."""
        return self.prior.complete(np.array(points, np.float64), mirrored)

    def hand_of(self, points: np.ndarray, otherwise: bool = False) -> bool:
        """Whether points (n, 2), which may be NaN, are a mirror image; `otherwise` if their shape cannot tell."""
        if self.is_scene:
            return False
        told = is_mirror_image(points, self.prior.mean)
        return otherwise if told is None else told

    def first_guess(self, pixels: ImageLike, mirrored: bool) -> Fit:
        """The fit from the locator's best detection in one hand, however poor it is."""
        image = prepare(pixels)
        first = next(each for detections in self._detect(image, Hands((mirrored,))) for each in detections)
        return self._fit_from(image, first, Pins.at({}), Status.NOT_FOUND)

    def classify(self, pixels: ImageLike, points: np.ndarray, mirrored: bool = False) -> str:
        """The class of the object at `points` (n, 2), for a model that was trained with an `identity` option."""
        if not self.identity:
            raise WorkbenchError(
                "This model knows no classes; train it with identity.label or identity.pattern set."
            )
        return self.identity.classify(self.appearance.interpret(pixels, points, mirrored).combined)

    def trained_on(self, pixels: ImageLike) -> bool:
        """Whether this is one of its training images, on which its errors would flatter it."""
        return fingerprint(prepare(pixels).pixels) in self.fingerprints

    def save(self, path: Path | str, examples: ImageSet | None = None) -> None:
        """Write the model, for `workbench.load_model` to read.

        Parameters
        ----------
        path : str or Path
            The file, which by custom ends in `.aam`. One that exists is replaced.
        examples : ImageSet, optional
            A set whose annotated pictures, with their names, points and labels, are to be kept in the file.
            `workbench.open_set` gives them back, so that a later training can learn from them too.

        Examples
        --------
        >>> model.save("leaves.aam")
        """
        contents = self.contents()
        with replacing(Path(path)) as draft, draft.open("w+b") as file:
            write_archive(contents, file)
            if examples is not None:
                append_examples(file, examples)

    def contents(self) -> Contents:
        """All that a model file holds of it."""
        arrays = self.pipeline.to_arrays() | {
            "prior": self.prior.to_arrays(),
            "locator": self.locator,
            "appearance": self.appearance.to_arrays() if self.has_appearance else {},
            "identity": self.identity.to_arrays() if self.identity else {},
            "training": {
                "fingerprints": self.fingerprints,
                "hands": np.array(self.hands.allowed),
                "hand_margin": np.array(self.hands.margin),
                "most_objects": np.array(self.most_objects),
            },
        }
        classes = self.identity.classes if self.identity else []
        return Contents(self.scheme, self.recipe, self.example_count, self.notes, classes, arrays)

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        """The inverse of `contents`."""
        arrays = contents.arrays
        recipe = contents.recipe
        landmarks = len(contents.scheme)
        prior = ShapePrior.from_arrays(arrays["prior"])
        if prior.mean.shape != (landmarks, 2):
            raise ValueError("the shape prior does not agree with the scheme")
        appearance = None
        if arrays["appearance"]:
            appearance = Appearance.from_arrays(arrays["appearance"], recipe.feature, landmarks)
        return cls(
            scheme=contents.scheme,
            recipe=recipe,
            prior=prior,
            locator=arrays["locator"],
            pipeline=Pipeline.from_arrays(recipe, arrays),
            lazy_appearance=LazyAppearance(appearance),
            identity=Identity.from_arrays(contents.classes, arrays["identity"]) if contents.classes else None,
            example_count=contents.example_count,
            fingerprints=arrays["training"]["fingerprints"],
            hands=Hands(
                tuple(arrays["training"]["hands"].tolist()), float(arrays["training"]["hand_margin"])
            ),
            notes=contents.notes,
            most_objects=int(arrays["training"]["most_objects"]),
        )

    def _fit_from(
        self,
        image: PreparedImage,
        start: Start,
        pins: Pins,
        failure: Status,
        slack: float = _SLACK,
        steered: bool = True,
    ) -> Fit:
        search = self.pipeline.search(image, start, pins, slack, steered)
        return Fit.judge(search, start, pins, image.shape, failure)

    def _corrected(self, image: PreparedImage, start: Start, pins: Pins) -> Fit:
        """The fit from a person's start and pins.

        A search that the pins steer may move points that were right. So it is used only where it matches the image
        as well as one that they merely correct, and that one is unconvincing or far from them.
        """
        if not (len(pins) and self.pipeline.refines):
            return self._fit_from(image, start, pins, Status.DIVERGED)
        # A drag must not wait for the network, so the view that made the start is used again.
        fit = self._fit_from(image, start, pins, Status.DIVERGED, _FAR, steered=False)
        found = fit.steps[-1].points
        size = object_size(fit.points)
        if self.is_scene:
            is_far = pins.mostly_beyond(found, _FAR * size)
        else:
            # An object's points hold each other, so one that is on the wrong vein takes its neighbours there too.
            is_far = bool(pins.distances(found).max() > _MISTAKE * size)
        if not (is_far or fit.lost or fit.mismatch > fit.convincing):
            return fit
        steered = self._fit_from(image, start, pins, Status.DIVERGED, _FAR)
        # A tie means that the image cannot decide, as where the object is covered. A fitter then goes by the shape,
        # which the pins know better. The estimate's points stand each by itself, so there the pins must do better.
        led = any(self.pipeline.fitter_leads(part.landmarks) for part in self.pipeline.parts)
        margin = NEAR_TIE if is_far or (led and not self.is_scene) else -NEAR_TIE
        return steered if (steered.lost, steered.mismatch - margin) < (fit.lost, fit.mismatch) else fit

    def _find(self, image: PreparedImage, pins: Pins, hands: Hands) -> Fit:
        """The best of the fits from the locator's detections, and from the pins if they give a pose."""
        mean = self.prior.mean
        if scene := self.pipeline.scene:
            return self._fit_from(image, whole_scene(scene, mean, image.shape), pins, Status.NOT_FOUND)

        def rounds() -> Iterator[list[Start]]:
            if _gives_pose(pins):
                yield [Start.at(self.prior.through(pins, hand), mean, hand) for hand in hands.allowed]
            for detections in self._detect(image, hands):
                yield [_moved_to(pins, each) for each in detections]

        fit_from = self._finder(image, pins)
        return best_fit(
            rounds(), fit_from, hands, lambda fit: refined(fit, self._finder(image, pins, _FINAL_SLACK), mean)
        )

    def _finder(
        self, image: PreparedImage, pins: Pins = _NO_PINS, slack: float = _SLACK
    ) -> Callable[[Start], Fit]:
        return lambda start: self._fit_from(image, start, pins, Status.NOT_FOUND, slack)

    def _whole_shapes(self, shapes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Those shapes (n, 2) that have enough points to say where an object lies, with their NaN filled in."""
        return [self.complete(each, self.hand_of(each)) for each in shapes if object_size(each) >= 1]

    def _detect(
        self, image: PreparedImage, hands: Hands, every: bool = False, near: np.ndarray | None = None
    ) -> Iterator[list[Detection]]:
        """The locator's rounds: for the best object, or for `every` one, which may be only those `near` a place."""
        mean = self.prior.mean
        if scene := self.pipeline.scene:
            start = whole_scene(scene, mean, image.shape)
            yield [Detection(start.points, start.pose)]
            return
        locator = self.recipe.locator
        image = image.seen_by(network_of(self.recipe.encoder))
        count = 0
        with errors_attributed_to(locator):
            if every:
                rounds = locator.detect_all(self.locator, image, mean, hands, near)
            else:
                rounds = locator.detect(self.locator, image, mean, hands)
            for detections in rounds:
                if not all(
                    each.points.shape == mean.shape and np.isfinite(each.points).all() for each in detections
                ):
                    raise ValueError(f"each start must be finite and {mean.shape}")
                count += len(detections)
                yield detections
            if not (count or every):
                raise ValueError("it must return at least one start")

    def _hands(self, mirrored: bool | None) -> Hands:
        return self.hands if mirrored is None or self.is_scene else Hands((mirrored,))

    def _checked_pins(self, pins: PinsLike) -> Pins:
        if pins is None:
            return _NO_PINS
        try:
            pins = pins if isinstance(pins, Pins) else Pins.at(pins)
        except (ValueError, TypeError) as error:
            raise WorkbenchError("Pins must be {landmark index: (row, column)}.") from error
        if len(pins) and not (
            np.isfinite(pins.positions).all()
            and 0 <= pins.indices.min() <= pins.indices.max() < len(self.scheme)
        ):
            raise WorkbenchError(f"Pins need finite positions, and indices from 0 to {len(self.scheme) - 1}.")
        return pins

    def _checked_start(self, start: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
        points = np.array(start, np.float64, order="C")
        if points.shape != self.prior.mean.shape:
            raise WorkbenchError(
                f"The start must be {len(self.scheme)} points as (row, column), not {points.shape}."
            )
        points[~np.isfinite(points).all(axis=1)] = np.nan
        if not object_size(points) >= 1:
            raise WorkbenchError("The start needs two points or more, over a pixel apart.")
        if not overlaps(points, shape):
            raise WorkbenchError(f"The start lies wholly outside the {shape[1]}×{shape[0]} image.")
        return points


def _gives_pose(pins: Pins) -> bool:
    return len(pins) > 1 and object_size(pins.positions) > 0


def _moved_to(pins: Pins, start: Start) -> Start:
    """The start, shifted as a whole onto the pins."""
    if not len(pins):
        return start
    shift = (pins.positions - start.points[pins.indices]).mean(axis=0)
    return Start(start.points + shift, make_pose(shift=shift) @ start.pose)
