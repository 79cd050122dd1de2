import workbench
from workbench.annotating import reviewing
from workbench.data.example import Key, State
from workbench.exchange.export import export_set


def test_many_proposals_are_accepted_as_one_step(opened):
    workspace = opened()
    session = workspace.session
    assert reviewing.accept(session, session.order) == 0  # a blank is not accepted
    workspace.assistant.propose_all()
    workspace.jobs.finish()
    proposed = dict(session.project.examples)
    assert reviewing.accept(session, session.order) == 3
    assert sum(each.count(State.ACCEPTED) for each in session.project.examples.values()) == 3 * 8
    assert session.undo() == "Accept 3 proposals"
    assert session.project.examples == proposed


def test_an_excluded_example_is_neither_learned_from_nor_analysed(opened, tmp_path):
    workspace = opened()
    reviewing.exclude(workspace.session, [Key("s1.png")])
    workspace.jobs.finish()
    assert workspace.assistant.model.example_count == 4
    export_set(workspace.project.image_set(), tmp_path / "out.csv")
    exported = workbench.open_set(tmp_path / "out.csv")
    assert len(workbench.analyse(exported, "procrustes").summary()["sizes"]) == 4
    reviewing.exclude(workspace.session, [Key("s1.png")], excluded=False)
    assert workspace.project.examples[Key("s1.png")].labels == {"kind": "odd"}
