import gc

import napari
import pytest
from napari.settings import get_settings
from qtpy.QtCore import QEvent, QSettings
from qtpy.QtWidgets import QApplication

from tests.annotating.trained_once import trained_once  # noqa: F401
from tests.gui.user import User


def keep_settings_in(folder):
    """So that tests leave the developer's settings alone."""
    get_settings()._config_path = None
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(folder))


@pytest.fixture
def new_viewer(qtbot, tmp_path_factory):
    keep_settings_in(tmp_path_factory.mktemp("settings"))
    yield napari.Viewer
    napari.Viewer.close_all()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()  # here, and not on some later test's worker thread


@pytest.fixture
def user(new_viewer):
    """Opens a window on a source, and returns someone at its mouse and keyboard."""
    return lambda source, model=None: User(new_viewer(), source, model=model)
