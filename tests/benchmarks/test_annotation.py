"""A simulated user, who starts from no annotation and drags the worst point until all are close enough.

It also clicks each point that shows but is drawn as hidden, which accepting would mark as missing.
"""

import numpy as np
import pytest

import workbench
from tests.benchmarks.aims import NOISY, Measured, hold
from workbench.annotating.workspace import Workspace
from workbench.api import Example
from workbench.data.project import Project

TOLERANCES = {"wings": 4, "imm": 8, "vine": 15, "mouse": 8}  # pixels
AIMS = {"wings": 0.9, "imm": 3.6, "vine": 2, "mouse": 2}  # drags an image
RECORDED = {"wings": 0.98, "imm": 3.91, "vine": 1.99, "mouse": 2.35}
GROWTH = 5  # the model retrains when more than one in this many of its images is new, to keep the run short


class Simulation:
    """The user waits for the model. Images come in a random order."""

    def __init__(self, images, tolerance, place, seed, preset):
        blanks = images.subset(Example.blank(each.key, len(images.scheme)) for each in images)
        self.workspace = Workspace(Project.create(place, blanks))
        self.workspace.learner.recipe = workbench.Recipe.preset(preset)
        self.tolerance = tolerance
        self.session = self.workspace.session
        self.truths = {each.key: each.points for each in images}
        order = np.random.default_rng(seed).permutation(len(images))
        self.waiting = [images[index].key for index in order]
        self.drags = []
        self.clicks = []  # on points that were taken for hidden
        self.within_radius = []

    def annotate(self, count, suggested=False):
        for _ in range(count):
            if suggested and self.drags and len(self.waiting) > 1:
                self.workspace.bulk.suggest()
            else:
                self.session.go_to(self.waiting[0])
            key = self._shown()
            drags, clicks = self._correct()
            self.drags.append(drags)
            self.clicks.append(clicks)
            self.workspace.tools.accept()
            self.waiting.remove(key)
            self.session.go_to(key)
            np.testing.assert_array_equal(np.isnan(self.session.example.points), np.isnan(self.truths[key]))
            self.workspace.jobs.finish()
        return self

    def try_out(self, key):
        """The mean error of an image's proposal and the drags that it needs. The model learns nothing."""
        self.session.go_to(key)
        self._shown()
        error = np.nanmean(self._errors())
        drags, clicks = self._correct()
        for _ in range(drags + clicks):
            self.session.undo()
        return error, drags

    def _shown(self):
        self.workspace.jobs.finish()
        if proposal := self.workspace.assistant.proposal:
            errors = self._errors()
            self.within_radius.append(np.mean((errors <= proposal.radius90)[np.isfinite(errors)]))
        return self.session.key

    def _errors(self):
        return np.linalg.norm(self.session.example.points - self.truths[self.session.key], axis=1)

    def _correct(self):
        """The drags, and the clicks on points that were taken for hidden."""
        session = self.session
        tools = self.workspace.tools
        truth = self.truths[session.key]
        drags = clicks = 0
        for hidden in np.flatnonzero(np.isnan(truth[:, 0])).tolist():
            session.select(hidden)
            tools.mark_missing()
        while session.next_unplaced() is not None:
            session.select(session.next_unplaced())
            tools.click(truth[session.active].clip(0, np.array(session.pixels.shape[:2]) - 1))
            drags += 1
        while True:
            errors = np.nan_to_num(self._errors())
            if errors.max() > self.tolerance:
                worst = int(errors.argmax())
                tools.begin_drag(worst, session.example.points[worst])
                tools.drag(truth[worst])
                tools.end_drag()
                drags += 1
            elif session.example.unlikely.any():
                first = int(session.example.unlikely.argmax())
                tools.click_point(first, truth[first])
                clicks += 1
            else:
                return drags, clicks


@pytest.fixture
def simulate(request, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.annotating.assistant.trainer._RETRAIN_EVERY", GROWTH)
    made = []

    def start(name, seed, preset="default"):
        place = tmp_path / f"{len(made)}.aamproj"
        made.append(Simulation(request.getfixturevalue(name), TOLERANCES[name], place, seed, preset))
        return made[-1]

    yield start
    for each in made:
        each.workspace.close()


@pytest.mark.parametrize("name", TOLERANCES)
def test_drags_an_image(simulate, name):
    run = simulate(name, seed=0)
    later = np.array(run.annotate(len(run.waiting)).drags[5:])
    print(
        f"\n{name}: first five {run.drags[:5]}, then {later.mean():.2f} an image; two or fewer "
        f"on {np.mean(later <= 2):.0%}; {np.mean(run.within_radius[-len(later) :]):.0%} within radius90; "
        f"clicks on points taken for hidden {run.clicks[:5]}, then {np.mean(run.clicks[5:]):.2f} an image"
    )
    hold(Measured(f"{name}, drags an image", later.mean(), AIMS[name], RECORDED[name], NOISY))


def test_suggest_next(simulate):
    """What ten wings teach the light model, on the wings that neither order chose."""
    figures = []
    for seed in range(4):
        runs = [simulate("wings", seed, "light").annotate(10, suggested) for suggested in (False, True)]
        rest = [key for key in runs[0].waiting if key in runs[1].waiting]
        figures.append([[*np.mean(list(map(run.try_out, rest)), axis=0), sum(run.drags)] for run in runs])
    random, suggested = np.swapaxes(figures, 0, 1)
    print(
        f"\nerror, drags an image, and drags on the ten: random {random.mean(axis=0).round(2)}, "
        f"suggested {suggested.mean(axis=0).round(2)}; lower in {(suggested < random).sum(axis=0)} of 4 runs"
    )
    ratio = suggested[:, 1].mean() / random[:, 1].mean()
    hold(Measured("drags, over those of a random order", ratio, 1, 1.02, NOISY))
