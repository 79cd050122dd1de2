"""Moved to `projects`."""

from workbench.exchange.projects import sample_folder

__all__ = ["sample_folder"]
