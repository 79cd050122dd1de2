"""The names that scripts and plugins use, and the rule that a class's name says which class it is."""

import ast
from collections import Counter
from pathlib import Path

import griffe
import pytest

import workbench.api

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def source():
    return griffe.load("workbench", search_paths=[ROOT], allow_inspection=False, resolve_aliases=True)


def test_the_plugin_api_lists_exactly_what_it_offers():
    assert sorted(workbench.api.__all__) == [name for name in dir(workbench.api) if not name.startswith("_")]


def test_every_public_name_is_documented(source):
    bare = [
        name for module in (source, source["api"]) for name in module.exports if not module[name].docstring
    ]
    assert bare == []


def test_no_two_classes_share_a_name():
    files = [*ROOT.glob("workbench/**/*.py"), *ROOT.glob("plugins/workbench_builtins/**/*.py")]
    modules = [ast.parse(file.read_bytes()) for file in files]
    counts = Counter(
        each.name for module in modules for each in module.body if isinstance(each, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []
