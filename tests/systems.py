"""Marks for the tests that some systems cannot run. Wine is told from Windows, where its gaps do not exist."""

import ctypes
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

ON_WINDOWS = sys.platform == "win32"
UNDER_WINE = ON_WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def _why_no_links():
    if UNDER_WINE:
        return "Wine says that it has made a symbolic link, and makes none"
    with TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to(folder)
        except OSError:
            return "this user may not make symbolic links; on Windows they need Developer Mode"
    return ""


_NO_LINKS = _why_no_links()
needs_links = pytest.mark.skipif(bool(_NO_LINKS), reason=_NO_LINKS)
needs_windows = pytest.mark.skipif(not ON_WINDOWS, reason="only Windows refuses this")
