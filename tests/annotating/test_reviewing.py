import numpy as np

import workbench
from workbench.annotating import details
from workbench.annotating.assistant.proposals import Proposal
from workbench.annotating.review import reviewing
from workbench.data.example import Example, Key, State
from workbench.data.scheme import Contour, Scheme
from workbench.io.write.export import export_set
from workbench.model.fit import Status


def test_many_proposals_are_accepted_as_one_step(opened):
    workspace = opened()
    session = workspace.session
    assert reviewing.accept(session, session.order) == 0  # a blank is not accepted
    workspace.bulk.propose_all()
    workspace.jobs.finish()
    proposed = dict(session.project.examples)
    assert reviewing.accept(session, session.order) == 3
    assert sum(each.count(State.ACCEPTED) for each in session.project.examples.values()) == 3 * 8
    assert session.undo() == "Accept 3 proposals"
    assert session.project.examples == proposed


def test_an_excluded_example_is_neither_learned_from_nor_analysed(opened, tmp_path):
    workspace = opened()
    details.set_labels(workspace.session, {Key("s1.png"): {"excluded": "yes"}})
    workspace.jobs.finish()
    assert workspace.assistant.model.example_count == 4
    export_set(workspace.project.image_set(), tmp_path / "out.csv")
    exported = workbench.open_set(tmp_path / "out.csv")
    assert len(workbench.analyse(exported, "procrustes").summary()["sizes"]) == 4
    details.set_labels(workspace.session, {Key("s1.png"): {"excluded": ""}})
    assert workspace.project.examples[Key("s1.png")].labels == {"kind": "odd"}


def test_a_proposed_curve_is_evenly_spaced():
    names = tuple("abcde")
    scheme = Scheme(names=names, paths=(Contour(name="vein", landmarks=names, semilandmarks=names[1:4]),))
    slid = np.array([(0, 0), (0, 4), (0, 26), (0, 33), (0, 40)], float)
    proposal = Proposal(slid, np.ones(5), np.ones(5), 1.0, Status.OK, False, False, scheme)
    assert np.allclose(
        proposal.given_to(Example.blank(Key("a.png"), 5)).points[:, 1], [0, 10, 20, 30, 40], atol=0.1
    )
