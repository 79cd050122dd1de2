"""The directive `api:: MODULE`, which documents a module's public names from their docstrings.

Sphinx's own autodoc imports the code, but the manual is built with the wheel, before any dependency is installed.
Griffe reads the source instead.
"""

from functools import cache
from pathlib import Path
from textwrap import indent

import griffe
from sphinx.ext.napoleon import Config, GoogleDocstring, NumpyDocstring
from sphinx.util.docutils import SphinxDirective

_STYLE = Config(napoleon_use_rtype=False, napoleon_use_ivar=True)


class Api(SphinxDirective):
    """Every name in a module's `__all__`, in that order."""

    required_arguments = 1

    def run(self):
        module = _package().modules_collection[self.arguments[0]]
        entries = [f".. py:currentmodule:: {module.path}"]
        for name in module.exports:
            entries.append(_entry(name, module[name]))
        return self.parse_text_to_nodes("\n\n".join(entries))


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
    if item.is_class:
        heading = f"class:: {name}{_signature(item.members.get('__init__'))}"
    elif item.is_function:
        heading = f"{'method' if in_class else 'function'}:: {name}{_signature(item)}"
    else:
        heading = f"{'attribute' if in_class else 'data'}:: {name}"
    parts = [_description(item)]
    if item.is_class:
        parts += [
            _entry(own, member, True) for own, member in item.members.items() if not own.startswith("_")
        ]
    return f".. py:{heading}\n\n" + indent("\n\n".join(parts), "   ")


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


def _description(item) -> str:
    """Its docstring, or for a field that has none, the comment at the end of its line."""
    if item.docstring:
        return str(GoogleDocstring(NumpyDocstring(item.docstring.value, _STYLE).lines(), _STYLE))
    return item.source.partition("  # ")[2].partition("\n")[0] if item.is_attribute else ""


def setup(app):
    app.add_directive("api", Api)
    return {"parallel_read_safe": True}
