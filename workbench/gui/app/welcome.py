"""What the dock shows before a project is open."""

from functools import partial

from qtpy.QtWidgets import QWidget

import workbench_samples
from workbench.gui.app import preferences
from workbench.gui.app.files import Files
from workbench.gui.widgets.controls import beside, heading, push, scrolled, sentence
from workbench.manual import open_manual

_RECENT = 4  # projects that get a button; the File menu has more


def welcome_page(files: Files) -> QWidget:
    """How the work goes, and the ways to begin."""
    # Two folders of each path are named, since many projects are in one called "images".
    recent = [
        push(" / ".join(path.parent.parts[1:][-2:]).replace("&", "&&"), partial(files.open, path))
        for path in preferences.recent_projects()[:_RECENT]
    ]
    return scrolled(
        heading("Begin"),
        sentence(
            "Open a folder, or drop one on the window. Place your landmarks on about five images, "
            "and a model proposes them on the rest."
        ),
        push("Open a folder of images…", files.choose_folder, primary=True),
        push("Open a project or annotation file…", files.choose_file),
        push("Annotate the selected image layer", files.annotate_layer),
        *([heading("Go on with"), *recent] if recent else []),
        heading("Or try a synthetic sample"),
        beside(*(push(name, partial(files.open_sample, name)) for name in workbench_samples.NAMES)),
        heading("Help"),
        push("Read about your first hour", partial(open_manual, "first-hour")),
    )
