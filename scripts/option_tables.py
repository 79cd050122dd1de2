"""Writes docs/options.md from the built-in components: `python scripts/option_tables.py`."""

from pathlib import Path

from workbench.contracts.component import Options
from workbench.modelling.recipe import SETTINGS
from workbench.registry import KINDS, OWN_PACKAGE, describe_options, installed, summary

PAGE = Path(__file__).parents[1] / "docs" / "options.md"


def section(title: str, kind: str, options: type[Options]) -> str:
    rows = [
        f"| `{kind}.{name}` | {default or '(empty)'} | {text} |"
        for name, default, text in describe_options(options)
    ]
    table = "\n\n| Option | Default | Meaning |\n|---|---|---|\n" + "\n".join(rows) if rows else ""
    return f"### {title}\n\n{summary(options)}{table}"


def page() -> str:
    parts = ["# Components and options", "`scripts/option_tables.py` writes this page from the code."]
    for kind in (kind for kind in KINDS if kind != "format"):
        own = [entry.component for entry in installed().entries(kind) if entry.package == OWN_PACKAGE]
        parts += [f"## `--{kind}`", *(section(f"`{each.name}`", kind, each) for each in own)]
    parts += [
        "## Other settings",
        *(section(f"`{kind}`", kind, options) for kind, options in SETTINGS.items()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
