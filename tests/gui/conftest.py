import gc

import napari
import pytest
from napari.settings import get_settings
from qtpy.QtCore import QEvent, QSettings
from qtpy.QtWidgets import QApplication, QDialog

from tests.annotating.trained_once import trained_once  # noqa: F401
from tests.gui.user import User
from workbench.annotating.assistant.learner import Learner

_SPARE = []  # the last test's user, whose window the next one goes on with, since a new one takes two seconds


def keep_settings_in(folder):
    """So that tests leave the developer's settings alone."""
    get_settings()._config_path = None
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))


def collect():
    """Delete what has been let go: here, and not on some later test's worker thread."""
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()


def close_windows():
    _SPARE.clear()
    napari.Viewer.close_all()
    collect()


@pytest.fixture(scope="session", autouse=True)
def quick_collection():
    """Keeps all that is imported by now out of `collect`, which would spend half a second on it after each test."""
    collect()
    gc.freeze()


@pytest.fixture
def no_learning(monkeypatch):
    """For a test that needs no proposals. Each of its edits would have a model trained."""
    monkeypatch.setattr(Learner, "learn", lambda *_, **__: None)


@pytest.fixture
def new_viewer(qtbot, tmp_path_factory):
    """Makes a viewer with no workbench in it, which is the only one that is open."""
    keep_settings_in(tmp_path_factory.mktemp("settings"))
    close_windows()
    yield napari.Viewer
    close_windows()


@pytest.fixture
def user(qtbot, tmp_path_factory, request):
    """Opens a source in a window, and returns someone at its mouse and keyboard."""
    keep_settings_in(tmp_path_factory.mktemp("settings"))
    users = []

    def open_window(source, model=None):
        if _SPARE:
            users.append(_SPARE.pop())
            users[-1].open(source, model)
        else:
            request.config.add_cleanup(close_windows)
            users.append(User(napari.Viewer(), source, model=model))
        return users[-1]

    yield open_window
    for each in users:
        if not each.workbench.workspace:  # the test has closed it
            continue
        if _SPARE:
            each.viewer.close()
            continue
        for dialog in each.window.findChildren(QDialog):
            if type(dialog).__module__.startswith("workbench"):
                dialog.close()
                dialog.deleteLater()
        each.workbench.workspace.jobs.close()
        _SPARE.append(each)
    collect()
