"""Going through a stretch once, to find everyone and follow them. The result is a tracklet for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from workbench.contracts.image import PreparedImage
from workbench.contracts.search import Hands
from workbench.errors import PluginError, WorkbenchError
from workbench.geometry.footprint import radius
from workbench.model.finding import coincides
from workbench.model.fit import Fit, Status
from workbench.model.model import Model
from workbench.model.networks import NoWeightsError
from workbench.tracking.anchors import Anchor
from workbench.tracking.following import Follower, Moment, Tracklet, gap, same_pose
from workbench.tracking.frames import Frames
from workbench.tracking.looks import POOR_MATCH, ModelLook
from workbench.tracking.searches import Backoff, Lookout

_PATIENCE = 12  # frames for which one that is lost is still followed, in case it shows again
_CLEARLY_BETTER = 0.15  # of mismatch: what another pose or hand must gain to replace the one that is followed


class Sweep:
    """Takes a stretch a frame at a time. `most` is the number of individuals, or None for any."""

    def __init__(self, model: Model, frames: Frames, most: int | None) -> None:
        self.guess: Fit | None = None  # where a lone individual may be, if the first search found none
        self._model = model
        self._frames = frames
        self._most = most
        self._tracklets: list[Tracklet] = []
        self._followers: list[Follower] = []
        self._doubts: dict[Tracklet, Backoff] = {}  # when next to try other poses of each that fits badly
        self._lookout = Lookout()

    def step(self, index: int, anchors: Mapping[str, Anchor], carried: Sequence[Anchor]) -> None:
        """Go on to the next frame, with what a person and the stretch before say of it."""
        image = self._frames[index]
        for follower in self._followers:
            follower.move(image)
        if image is None:
            return
        try:
            for name, anchor in anchors.items():
                self._place(index, image, anchor, name)
            for anchor in carried:
                self._place(index, image, anchor, None)
            for follower in list(self._followers):
                self._check(follower, image)
            self._part()
            self._followers = [each for each in self._followers if each.unseen <= _PATIENCE]
            self._search(index, image)
        except (PluginError, NoWeightsError):
            raise  # it is no fault of this frame
        except WorkbenchError as error:
            self._frames.note_fault(index, error)

    def finished(self) -> list[Tracklet]:
        """The tracklets, each of which has a look that showed its individual."""
        return [each for each in self._tracklets if not all(look.fit.lost for look in each.looks().values())]

    def _visible(self, but: Follower | None = None) -> list[np.ndarray]:
        return [each.moment.points for each in self._followers if not each.unseen and each is not but]

    def _place(self, index: int, image: PreparedImage, anchor: Anchor, name: str | None) -> None:
        """Put an individual where an anchor says."""
        start, pins, mirrored = anchor.start, anchor.pins, anchor.mirrored
        free = [each for each in self._followers if not each.moment.look]
        if start is None and pins and len(pins) == 1 and free:
            # One point gives no pose, so it belongs to whoever has that landmark nearest.
            gaps = [np.linalg.norm(each.moment.points[pins.indices] - pins.positions) for each in free]
            nearest = free[int(np.argmin(gaps))]
            if min(gaps) < 2 * radius(nearest.moment.points):
                start, mirrored = nearest.moment.points, nearest.tracklet.mirrored
        if name is None and start is not None and coincides(start, self._visible()):
            return  # a person has placed it already
        fit = self._model.fit(image, start, pins, mirrored)
        if fit.lost and not pins:
            # A start may be the wrong way round, and still say which object is meant.
            fit = self._model.find_at(image, _centre_in(image, fit.start), self._visible()) or fit
            if fit.lost:
                return
        if fit.lost:
            fit = replace(fit, status=Status.DOUBTFUL)
        look = ModelLook.of(image, fit, pins)
        self._admit(index, image, Moment(fit.points, look=look, pins=pins, name=name), is_given=True)

    def _check(self, follower: Follower, image: PreparedImage) -> None:
        """Look at an individual if that is due, and try other poses now and then if it fits badly."""
        is_last = follower.index == len(self._frames) - 1
        if not (follower.needs_look or (is_last and follower.has_moved)):
            return
        others = self._visible(but=follower)
        follower.look(image, others)
        fit = follower.last_look.fit
        if fit.mismatch <= POOR_MATCH or not self._doubts.setdefault(follower.tracklet, Backoff()).is_due():
            return
        place = _centre_in(image, fit.points)
        usual = self._model.hands
        allowed = (fit.mirrored, not fit.mirrored)[: len(usual.allowed)]
        hands = Hands(allowed, max(usual.margin, _CLEARLY_BETTER))
        other = self._model.find_at(image, place, others, hands, unless=None if fit.lost else fit.points)
        if other and not other.lost and other.mismatch < fit.mismatch - _CLEARLY_BETTER:
            self._found(follower.index, image, other)

    def _search(self, index: int, image: PreparedImage) -> None:
        """Search the whole frame, if someone may be missing and it is time."""
        visible = self._visible()
        missing = (self._most or self._model.most_objects) - len(visible)
        if self._most and missing <= 0:
            self._lookout = Lookout()
            return
        if not self._lookout.is_worth_searching(
            image.pixels, visible, missing, index == len(self._frames) - 1
        ):
            return
        if self._most == 1:
            fits = [self._model.fit(image)]
            self.guess = self.guess or fits[0]
        else:
            fits = [] if self._most else self._model.find(image, None, visible)
            if len(fits) < missing:
                # Told how many to find, the model also takes those that are crowded.
                fits += self._model.find(
                    image, missing - len(fits), [*visible, *(each.points for each in fits)]
                )
        # One more than the model was taught with must fit well, or a stone would soon be an individual.
        found = [
            fit
            for rank, fit in enumerate(fits)
            if fit.status is Status.OK or (rank < missing and not fit.lost)
        ]
        for fit in found:
            self._found(index, image, fit)
        self._lookout.searched(image.pixels, self._visible(), is_fruitful=bool(found))

    def _found(self, index: int, image: PreparedImage, fit: Fit) -> None:
        self._admit(index, image, Moment(fit.points, look=ModelLook.of(image, fit)), is_given=False)

    def _admit(self, index: int, image: PreparedImage, moment: Moment, is_given: bool) -> None:
        """Give a moment with a look to whoever was followed to that pose, or else begin a tracklet with it."""
        assert moment.look
        mirrored = moment.look.fit.mirrored
        free = [each for each in self._followers if each.moment.name is None]
        for each in sorted(free, key=lambda each: gap(moment.points, each.moment.points)):
            if each.tracklet.mirrored == mirrored and same_pose(moment.points, each.moment.points):
                each.take(image, moment.look)
                each.moment.pins, each.moment.name = moment.pins, moment.name
                each.tracklet.is_given |= is_given
                return
        tracklet = Tracklet(mirrored, is_given, {index: moment})
        self._tracklets.append(tracklet)
        self._followers.append(Follower(self._model, tracklet, image))
        displaced = [each for each in free if coincides(moment.points, [each.moment.points])]
        if self._most and len(self._followers) > self._most and free and not displaced:
            displaced = [
                max(
                    free,
                    key=lambda each: (each.unseen, not each.tracklet.is_given, each.last_look.fit.mismatch),
                )
            ]
        for each in displaced:
            self._stop(each, index - 1)
        self._follow_back(tracklet, image)

    def _stop(self, follower: Follower, last: int) -> None:
        follower.end(last)
        self._followers.remove(follower)

    def _part(self) -> None:
        """Where the flow has carried two on to one object, stop the one that a look showed longer ago."""
        for pair in combinations([each for each in self._followers if not each.unseen], 2):
            first, second = (each.moment.points for each in pair)
            is_near = np.linalg.norm((first - second).mean(axis=0)) < radius(first)
            if is_near and same_pose(first, second) and all(each in self._followers for each in pair):
                weaker = min(pair, key=lambda each: each.seen_at)
                if weaker.moment.name is None:
                    self._stop(weaker, weaker.seen_at)

    def _follow_back(self, tracklet: Tracklet, image: PreparedImage) -> None:
        """Extend a new tracklet backwards, until it is lost or meets one that has a better claim to the frame."""
        follower = Follower(self._model, tracklet, image, step=-1)
        while follower.index > 0 and follower.unseen <= _PATIENCE:
            earlier = self._frames[follower.index - 1]
            follower.move(earlier)
            index = follower.index
            fits = {each: each.fit_near(index) for each in self._tracklets if index in each.moments}
            present = {
                each: fit for each, fit in fits.items() if fit and not fit.lost and each is not tracklet
            }
            # Those that go on into the next frame are other individuals. One that ends here may be this one.
            ended = [each for each in present if index + 1 not in each.moments]
            others = [each.moments[index].points for each in present if each not in ended]
            if earlier and (follower.needs_look or (index == 0 and follower.has_moved)):
                follower.look(earlier, others)
            points = follower.moment.points
            rivals = [each for each in ended if coincides(points, [each.moments[index].points])]
            if self._most and len(present) >= self._most and not rivals:
                rivals = sorted(ended, key=lambda each: each.is_given)[:1] or list(present)
            if not rivals:
                continue
            rival = rivals[0]
            if (
                rival in ended
                and rival.mirrored == tracklet.mirrored
                and same_pose(points, rival.moments[index].points)
            ):
                tracklet.moments.update(rival.moments)
                self._tracklets.remove(rival)
                return
            is_better = (
                follower.last_look.fit.mismatch < present[rival].mismatch
                or tracklet.is_given > rival.is_given
            )
            if (
                follower.unseen
                or not is_better
                or rival not in ended
                or rival.moments[index].name is not None
            ):
                follower.end(index + 1)
                return
            del rival.moments[index]


def _centre_in(image: PreparedImage, points: np.ndarray) -> np.ndarray:
    """The place (2,) in the image that is nearest to the centre of `points`."""
    return np.clip(points.mean(axis=0), 0, np.array(image.shape[:2]) - 1)
