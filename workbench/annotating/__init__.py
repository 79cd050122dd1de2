"""The annotation loop as plain Python: what each click means. The window is a view of it."""
