"""A package, so that a top-level `tests` which a dependency installs cannot hide it."""
