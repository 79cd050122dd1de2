"""Sphinx's settings for the manual. `python scripts/manual.py` builds it.

The source folder is the repository's root, so that the links which work in the repository work on the site too.
"""

import re
import sys
import tomllib
from pathlib import Path

from pygments.lexers import TextLexer

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "docs"))  # for api_directive.py

project = "aam-workbench"
release = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
root_doc = "docs/index"
include_patterns = ["docs/*.md", "README.md", "CHANGELOG.md"]
extensions = ["myst_parser", "api_directive"]
myst_heading_anchors = 4
default_role = "literal"  # docstrings put code between single backticks
highlight_language = "none"

suppress_warnings = ["ref.python"]  # a class that both references list has each field twice
add_module_names = False

# This theme and Sphinx's search load nothing from the internet, and work from a folder with no server.
html_theme = "furo"
html_title = f"aam-workbench {release}"
html_copy_source = False
html_show_copyright = False


def add_navigation(app, page, source):
    """Make the site's sidebar from the index's lists of links, so that each page is listed in one place."""
    if page != root_doc:
        return
    listed = set()
    for section in source[0].split("\n## ")[1:]:
        caption, _, text = section.partition("\n")
        pages = [
            name for name in re.findall(r"^- \[.*?\]\((.+?)\.md\)", text, re.MULTILINE) if name not in listed
        ]
        listed.update(pages)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def setup(app):
    app.add_lexer("csv", TextLexer)  # the repository's viewer knows this language, and Pygments does not
    app.connect("source-read", add_navigation)
