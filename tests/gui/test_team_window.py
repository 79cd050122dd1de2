"""Giving one's name, merging a colleague's project, and learning from other work, with the mouse and keys."""

from PIL import Image
from qtpy.QtWidgets import QFileDialog

from workbench.data.example import Example, Key
from workbench.data.image_set import ImageSet
from workbench.data.observers import observer_of
from workbench.data.passes import pass_of
from workbench.data.project import Project
from workbench.gui.app import preferences
from workbench.gui.app.dialogs import ImportDialog
from workbench.testing import harness


def test_work_is_signed_and_a_colleagues_project_merges_in_one_go(user, spot_folder, tmp_path):
    bobs = [
        Example.placed(Key(f"s{seed}.png"), harness.draw(seed)[1] + 1, labels={"observer": "Bob"})
        for seed in (4, 5)
    ]
    Project.create(tmp_path / "bob.aamproj", ImageSet(tmp_path, harness.SCHEME, tuple(bobs))).close()
    me = user(spot_folder)
    me.pick("File", "Your name…")
    me.answer(your_name=" Ann ")
    assert preferences.user_name() == "Ann"
    me.session.go_to(Key("s7.png"))
    me.wait()
    me.key("Return")
    assert observer_of(me.session.project.examples[Key("s7.png")]) == "Ann"

    me.will_answer("Merge it into this project")
    me.drop(tmp_path / "bob.aamproj")
    me.will_answer("Keep both, as two passes")
    me.press("Import", me.workbench.findChild(ImportDialog))
    images = me.session.project.image_set()
    assert me.session.project.examples[Key("s5.png")].labels == {"observer": "Bob"}
    assert [each.key.image for each in pass_of(images, "Bob")] == ["s4.png"]
    assert "Added 1 examples" in me.message
    me.key("Ctrl+Z")
    assert not any(each.passes or observer_of(each) == "Bob" for each in me.session.project.image_set())


def test_a_model_is_saved_with_its_pictures_and_another_project_learns_from_it(
    user, spot_folder, tmp_path, monkeypatch
):
    me = user(spot_folder)
    for dialog in ("getSaveFileName", "getOpenFileName"):
        monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(tmp_path / "may.aam"), ""))
    me.pick("Model", "Save the model with its pictures…")
    me.wait()
    assert "from 5 images. It holds the annotated pictures" in me.message

    (june := tmp_path / "june").mkdir()
    pixels, truth = harness.draw(9)
    Image.fromarray(pixels).save(june / "new.png")
    me.open(june)
    me.pick("Model", "Learn also from another project…")
    me.wait()
    assert "from 5 images of this project and may.aam" in me.workbench.panels["Annotate"].model.which.value
    assert abs(me.session.saved.points - truth).max() < 2
