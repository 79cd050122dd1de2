"""Builds the manual's site into the package, where Help finds it.

Run as a script it fails on any warning, such as a broken link. It is also the hook that hatchling runs for a wheel.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from sphinx.cmd.build import build_main

ROOT = Path(__file__).parents[1]
SITE = ROOT / "workbench" / "manual" / "site"


def build(*options: str) -> int:
    """Build the site anew, with further options for Sphinx. Returns its exit status."""
    shutil.rmtree(SITE, ignore_errors=True)
    with TemporaryDirectory() as scratch:
        return build_main(
            ["--quiet", *options, "-c", str(ROOT / "docs"), "-d", scratch, str(ROOT), str(SITE)]
        )


class ManualHook(BuildHookInterface):
    """Puts the site into every wheel, and into the clone for an editable installation."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if build():
            raise RuntimeError("The manual could not be built.")


if __name__ == "__main__":
    sys.exit(build("--fail-on-warning"))
