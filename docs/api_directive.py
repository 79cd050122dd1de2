"""The directives that make the manual's reference pages from docstrings.

Sphinx's own autodoc imports the code, but the manual is built with the wheel, before any dependency is installed.
Griffe reads the source instead.
"""

import re
from functools import cache
from pathlib import Path
from textwrap import indent

import griffe
from docutils import nodes
from sphinx.ext.napoleon import Config, GoogleDocstring, NumpyDocstring
from sphinx.util.docutils import SphinxDirective

_STYLE = Config(
    napoleon_use_rtype=False,
    napoleon_use_param=False,  # it would link words in a type, such as "count", to any attribute of that name
    napoleon_custom_sections=[("Attributes", "params_style")],
)


class Api(SphinxDirective):
    """`api:: PATH [MEMBER ...]` documents a function, or a class with only the members that are named."""

    required_arguments = 1
    optional_arguments = 1
    final_argument_whitespace = True

    def run(self):
        path, *members = " ".join(self.arguments).split()
        module, _, name = path.rpartition(".")
        item = _package().modules_collection[path]
        # Users are given these objects, and never construct one, so no constructor is shown.
        heading = f"class:: {name}" if item.is_class else _heading(name, item)
        parts = [_docstring(item), *(_entry(member, item[member], in_class=True) for member in members)]
        return self.parse_text_to_nodes(f".. py:currentmodule:: {module}\n\n{_directive(heading, parts)}")


class ApiModule(SphinxDirective):
    """`api-module:: MODULE` documents all that a module exports, in sections named by the comments in its `__all__`."""

    required_arguments = 1

    def run(self):
        module = _package().modules_collection[self.arguments[0]]
        sections = []
        for group in module["__all__"].source.split("\n    # ")[1:]:
            title, _, listed = group.partition("\n")
            entries = [_entry(name, module[name]) for name in re.findall(r'"(\w+)"', listed)]
            section = nodes.section("", nodes.title(text=title), ids=[nodes.make_id(title)])
            section += self.parse_text_to_nodes(
                "\n\n".join([f".. py:currentmodule:: {module.path}", *entries])
            )
            sections.append(section)
        return sections


@cache
def _package():
    return griffe.load(
        "workbench",
        search_paths=[Path(__file__).parents[1]],
        allow_inspection=False,
        resolve_aliases=True,
        resolve_external=False,
    )


def _entry(name: str, item, in_class: bool = False) -> str:
    """A name's directive in Sphinx's Python domain, with its docstring and its public members."""
    parts = [_docstring(item) or _comment(item)]
    if item.is_class:
        members = {own: member for own, member in item.members.items() if not own.startswith("_")}
        fields = [own for own, member in members.items() if member.is_attribute and not member.docstring]
        if "Attributes\n---" not in (item.docstring.value if item.docstring else ""):
            parts.append("\n".join(_field(own, members[own]) for own in fields))
        parts += [_entry(own, member, in_class=True) for own, member in members.items() if own not in fields]
    return _directive(_heading(name, item, in_class), parts)


def _directive(heading: str, parts: list[str]) -> str:
    return f".. py:{heading}\n\n" + indent("\n\n".join(parts), "   ")


def _heading(name: str, item, in_class: bool = False) -> str:
    if item.is_class:
        return f"class:: {name}{_signature(item.members.get('__init__'))}"
    if item.is_function:
        return f"{'method' if in_class else 'function'}:: {name}{_signature(item)}"
    return f"{'attribute' if in_class else 'data'}:: {name}"


def _signature(function) -> str:
    """Its parameters with their defaults. Their types and shapes are in the docstring."""
    if function is None:
        return ""
    words = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.var_keyword:
            words.append(f"**{parameter.name}")
        elif parameter.kind is griffe.ParameterKind.var_positional:
            words.append(f"*{parameter.name}")
        elif parameter.name not in ("self", "cls"):
            if parameter.kind is griffe.ParameterKind.keyword_only and not any(
                word.startswith("*") for word in words
            ):
                words.append("*")
            words.append(
                parameter.name if parameter.default is None else f"{parameter.name}={parameter.default}"
            )
    return f"({', '.join(words)})"


def _docstring(item) -> str:
    if not item.docstring:
        return ""
    return str(GoogleDocstring(NumpyDocstring(item.docstring.value, _STYLE).lines(), _STYLE))


def _comment(item) -> str:
    """The comment at the end of a field's or a constant's line."""
    return item.source.partition("  # ")[2].partition("\n")[0] if item.is_attribute else ""


def _field(name: str, item) -> str:
    """A line of a class's list of fields, with its type (or else its value) and its comment."""
    comment = f": {_comment(item)}" if _comment(item) else ""
    return f"* **{name}** (``{item.annotation or item.value}``){comment}"


def setup(app):
    app.add_directive("api", Api)
    app.add_directive("api-module", ApiModule)
    return {"parallel_read_safe": True}
