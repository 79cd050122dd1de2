"""The manual, as a site in the folder `site` here. It is built from docs/ when the package is."""

import webbrowser
from pathlib import Path

from workbench.errors import WorkbenchError

SITE = Path(__file__).with_name("site")


def open_manual(page: str = "index") -> None:
    """Show a page of the manual, such as "annotating", in the user's browser. It needs no internet."""
    path = SITE / "docs" / f"{page}.html"
    if not path.is_file():
        raise WorkbenchError(f"This installation's manual has no page '{page}'. Install the workbench again.")
    if not webbrowser.open(path.as_uri()):
        raise WorkbenchError(f"No browser could be started. The manual is at {path}.")
