"""A simulated user, who starts from no annotation and drags the worst point until all are close enough."""

import numpy as np
import pytest

from workbench.annotating.workspace import Workspace
from workbench.api import Example
from workbench.data.project import Project


def annotate(images, place, tolerance, suggested, count=None, seed=0):
    """The drags on each image, in the order that they were done. The user waits for the model."""
    blanks = images.subset(Example.blank(each.key, len(images.scheme)) for each in images)
    workspace = Workspace(Project.create(place, blanks))
    session, tools, truths = workspace.session, workspace.tools, {each.key: each.points for each in images}
    order, drags = [images[index].key for index in np.random.default_rng(seed).permutation(len(images))], []
    for _ in range(count or len(images)):
        waiting = [key for key in order if not session.project.examples[key].finished]
        if suggested and drags and len(waiting) > 1:
            workspace.assistant.suggest()
        else:
            session.go_to(waiting[0])
        workspace.jobs.finish()
        key, truth = session.key, truths[session.key]
        drags.append(0)
        while session.next_unplaced() is not None:
            tools.click(truth[session.active].clip(0, np.array(session.pixels.shape[:2]) - 1))
            drags[-1] += 1
        while (errors := np.linalg.norm(session.example.points - truth, axis=1)).max() > tolerance:
            worst = int(errors.argmax())
            tools.begin_drag(worst, session.example.points[worst])
            tools.drag(truth[worst])
            tools.end_drag()
            drags[-1] += 1
        tools.accept()
        session.go_to(key)
        workspace.jobs.finish()
    model = workspace.assistant.model
    rest = [each for each in images if not session.project.examples[each.key].finished]
    workspace.close()
    return drags, model, rest


@pytest.mark.parametrize(("name", "tolerance"), [("wings", 4), ("imm", 8)])
def test_drags_an_image(request, tmp_path, name, tolerance):
    drags = annotate(request.getfixturevalue(name), tmp_path / "p.aamproj", tolerance, suggested=False)[0]
    later = np.array(drags[5:])
    print(
        f"\n{name}: first five {drags[:5]}, then {later.mean():.2f} an image; two or fewer on {np.mean(later <= 2):.0%}"
    )
    assert later.mean() < drags[0] / 4


@pytest.mark.parametrize(("name", "tolerance"), [("wings", 4), ("imm", 8)])
def test_suggest_next(request, tmp_path, name, tolerance):
    """What ten images teach, as the error on the images that neither order chose."""
    images, errors = request.getfixturevalue(name), []
    for seed in range(3):
        runs = [
            annotate(images, tmp_path / f"{seed}{way}.aamproj", tolerance, way, 10, seed)
            for way in (False, True)
        ]
        rest = [each for each in runs[0][2] if each in runs[1][2]]
        errors.append(
            [
                np.mean(
                    [
                        np.linalg.norm(model.fit(images.pixels(each)).points - each.points, axis=1)
                        for each in rest
                    ]
                )
                for _, model, _ in runs
            ]
        )
    print(
        f"\n{name}: random, suggested {np.round(errors, 2).tolist()}; means {np.mean(errors, axis=0).round(2)}"
    )
