import gc

import napari
import pytest
from napari.settings import get_settings
from qtpy.QtCore import QEvent, QSettings
from qtpy.QtWidgets import QApplication, QDialog

from tests.annotating.trained_once import trained_once  # noqa: F401
from tests.gui.user import User


def keep_settings_in(folder):
    """So that tests leave the developer's settings alone."""
    get_settings()._config_path = None
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))


def collect():
    """Delete what has been let go: here, and not on some later test's worker thread."""
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


@pytest.fixture(scope="session")
def spare(qapp):
    """Holds the user of the last test, whose window the next one goes on with. A new window takes two seconds."""
    held = []
    yield held
    napari.Viewer.close_all()
    collect()


@pytest.fixture
def settings(qtbot, tmp_path_factory):
    keep_settings_in(tmp_path_factory.mktemp("settings"))


@pytest.fixture
def new_viewer(settings, spare):
    """Makes a viewer with no workbench in it, which is the only one that is open."""
    spare.clear()
    napari.Viewer.close_all()
    collect()
    yield napari.Viewer
    napari.Viewer.close_all()
    collect()


@pytest.fixture
def user(settings, spare):
    """Opens a source in a window, and returns someone at its mouse and keyboard."""
    users = []

    def open_window(source, model=None):
        if spare:
            users.append(spare.pop())
            users[-1].open(source, model)
        else:
            users.append(User(napari.Viewer(), source, model=model))
        return users[-1]

    yield open_window
    for each in users:
        if not each.workbench.workspace:  # the test has closed it
            continue
        if spare:
            each.viewer.close()
            continue
        for dialog in each.window.findChildren(QDialog):
            if type(dialog).__module__.startswith("workbench"):
                dialog.close()
                dialog.deleteLater()
        each.workbench.workspace.jobs.close()
        spare.append(each)
    collect()
