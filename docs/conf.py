"""Sphinx's settings for the manual. `python scripts/manual.py` builds it.

The source folder is the repository's root, so that the links which work in the repository work on the site too.
"""

import json
import re
import sys
import tomllib
from pathlib import Path

from docutils import nodes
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
smartquotes = False  # a value in quotes, such as "all", must be fit to copy
add_module_names = False
toc_object_entries_show_parents = "hide"

# This theme and Sphinx's search load nothing from the internet, and work from a folder with no server.
html_theme = "furo"
html_title = f"aam-workbench {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_show_search_summary = False  # it fetches each page, which a browser forbids in a folder; see search.js

INDEX = (ROOT / "docs/index.md").read_text(encoding="utf-8")
LISTED_PAGE = re.compile(r"^- \[(.+?)\]\((.+?)\.md\)", re.MULTILINE)
END_OF_USERS_PAGES = "\n## How it works\n"


def add_navigation(app, page, source):
    """Make the site's sidebar from the index's lists of links, so that each page is listed in one place."""
    if page != root_doc:
        return
    for section in INDEX.split("\n## ")[1:]:
        caption, _, text = section.partition("\n")
        pages = [f"{title} <{name}>" for title, name in LISTED_PAGE.findall(text)]
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def link_pictures(app, doctree):
    """Make a click on a picture show it at its full size, which Sphinx does for any picture that has a width."""
    for picture in doctree.findall(nodes.image):
        picture["width"] = "100%"


def add_search_text(app, page, template, context, doctree):
    """Give the search page the text of every section, from which search.js ranks results and quotes them."""
    if page != "search":
        return
    users_pages = {
        Path(name).name for _, name in LISTED_PAGE.findall(INDEX[: INDEX.index(END_OF_USERS_PAGES)])
    }
    pages = {
        name: {
            "forUsers": Path(name).name in users_pages - {"CHANGELOG"},
            "sections": [describe(section) for section in app.env.get_doctree(name).findall(nodes.section)],
        }
        for name in sorted(app.env.found_docs)
    }
    app.add_js_file(None, body="const PAGES = " + json.dumps(pages).replace("<", r"\u003c"))
    app.add_js_file("search.js", loading_method="defer")


def describe(section):
    """A section's anchor and title, and its text without that of the sections inside it."""
    title, *body = (child for child in section.children if not isinstance(child, nodes.section))
    text = " ".join(child.astext() for child in body)
    return {"anchor": section["ids"][0], "title": title.astext(), "text": " ".join(text.split())}


def setup(app):
    app.add_lexer("csv", TextLexer)  # the repository's viewer knows this language, and Pygments does not
    app.connect("source-read", add_navigation)
    app.connect("doctree-read", link_pictures)
    app.connect("html-page-context", add_search_text)
