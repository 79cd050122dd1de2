"""Moved to `side_tables`."""

from workbench.exchange.side_tables import read_labels

__all__ = ["read_labels"]
