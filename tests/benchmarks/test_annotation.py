"""A simulated user, who starts from no annotation and drags the worst point until all are close enough."""

import numpy as np
import pytest

from workbench.annotating.workspace import Workspace
from workbench.api import Example
from workbench.data.project import Project

TOLERANCES = {"wings": 4, "imm": 8}


class Simulation:
    """The user waits for the model. Images come in a random order, or by name if there is no seed."""

    def __init__(self, images, tolerance, place, seed):
        blanks = images.subset(Example.blank(each.key, len(images.scheme)) for each in images)
        self.workspace = Workspace(Project.create(place, blanks))
        self.tolerance = tolerance
        self.session = self.workspace.session
        self.truths = {each.key: each.points for each in images}
        order = range(len(images)) if seed is None else np.random.default_rng(seed).permutation(len(images))
        self.waiting = [images[index].key for index in order]
        self.drags = []
        self.within_radius = []

    def annotate(self, count, suggested=False):
        for _ in range(count):
            if suggested and self.drags and len(self.waiting) > 1:
                self.workspace.assistant.suggest()
            else:
                self.session.go_to(self.waiting[0])
            key = self._shown()
            self.drags.append(self._correct())
            self.workspace.tools.accept()
            self.waiting.remove(key)
            self.session.go_to(key)
            self.workspace.jobs.finish()
        return self

    def try_out(self, key):
        """The mean error of an image's proposal and the drags that it needs. The model learns nothing."""
        self.session.go_to(key)
        self._shown()
        error = self._errors().mean()
        drags = self._correct()
        for _ in range(drags):
            self.session.undo()
        return error, drags

    def _shown(self):
        self.workspace.jobs.finish()
        if proposal := self.workspace.assistant.proposal:
            self.within_radius.append(np.mean(self._errors() <= proposal.radius90))
        return self.session.key

    def _errors(self):
        return np.linalg.norm(self.session.example.points - self.truths[self.session.key], axis=1)

    def _correct(self):
        session = self.session
        tools = self.workspace.tools
        truth = self.truths[session.key]
        drags = 0
        while session.next_unplaced() is not None:
            tools.click(truth[session.active].clip(0, np.array(session.pixels.shape[:2]) - 1))
            drags += 1
        while (errors := self._errors()).max() > self.tolerance:
            worst = int(errors.argmax())
            tools.begin_drag(worst, session.example.points[worst])
            tools.drag(truth[worst])
            tools.end_drag()
            drags += 1
        return drags


@pytest.fixture
def simulate(request, tmp_path):
    made = []

    def start(name, seed):
        place = tmp_path / f"{len(made)}.aamproj"
        made.append(Simulation(request.getfixturevalue(name), TOLERANCES[name], place, seed))
        return made[-1]

    yield start
    for each in made:
        each.workspace.close()


@pytest.mark.parametrize(("name", "limit"), [("wings", 1.35), ("imm", 4.6)])  # against regression
@pytest.mark.parametrize(
    ("seeds", "suggested"),
    [((0, 1, 2, 3), False), ((None,), False), ((0,), True)],
    ids=["random", "by-name", "suggested"],
)
def test_drags_an_image(simulate, name, limit, seeds, suggested):
    means = []
    for seed in seeds:
        run = simulate(name, seed)
        later = np.array(run.annotate(len(run.waiting), suggested).drags[5:])
        means.append(later.mean())
        print(
            f"\n{name}, seed {seed}: first five {run.drags[:5]}, then {later.mean():.2f} an image; two or fewer "
            f"on {np.mean(later <= 2):.0%}; {np.mean(run.within_radius[-len(later) :]):.0%} within radius90"
        )
    assert np.mean(means) <= limit


@pytest.mark.parametrize("name", TOLERANCES)
def test_suggest_next(simulate, name):
    """What ten images teach, on the images that neither order chose."""
    figures = []
    for seed in range(8):
        runs = [simulate(name, seed).annotate(10, suggested) for suggested in (False, True)]
        rest = [key for key in runs[0].waiting if key in runs[1].waiting][:100]
        figures.append([[*np.mean(list(map(run.try_out, rest)), axis=0), sum(run.drags)] for run in runs])
    random, suggested = np.swapaxes(figures, 0, 1)
    print(
        f"\n{name}, as error, drags an image, and drags on the ten: random {random.mean(axis=0).round(2)}, "
        f"suggested {suggested.mean(axis=0).round(2)}; lower in {(suggested < random).sum(axis=0)} of 8 runs"
    )
    assert suggested[:, 1].mean() < random[:, 1].mean()
