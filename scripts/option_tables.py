"""Writes docs/options.md from the built-in components: `python scripts/option_tables.py`."""

from pathlib import Path

from workbench.contracts.options import Options
from workbench.model.recipe import SETTINGS
from workbench.registry import KINDS, OWN_PACKAGE, describe_options, installed, summary

PAGE = Path(__file__).parents[1] / "docs" / "options.md"


def section(title: str, kind: str, options: type[Options]) -> str:
    """The Markdown for one component or group of settings: its summary, and its options if it has any."""
    paragraphs = [f"### {title}", summary(options)]
    rows = [
        f"| `{kind}.{name}` | {default or '(empty)'} | {meaning} |"
        for name, default, meaning in describe_options(options)
    ]
    if rows:
        paragraphs.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]))
    return "\n\n".join(paragraphs)


def page() -> str:
    """The whole page: the built-in components of each kind, then the settings that belong to none."""
    parts = ["# Components and options", "`scripts/option_tables.py` writes this page from the code."]
    for kind in KINDS:
        if kind in ("format", "analysis"):  # these have pages of their own
            continue
        parts.append(f"## `--{kind}`")
        for entry in installed().entries(kind):
            if entry.package == OWN_PACKAGE:
                parts.append(section(f"`{entry.component.name}`", kind, entry.component))
    parts.append("## Other settings")
    for kind, options in SETTINGS.items():
        parts.append(section(f"`{kind}`", kind, options))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
