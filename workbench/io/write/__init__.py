"""From sets of examples and fits to files."""
