"""Figures, drawn by one set of functions for the window, the report and saved files.

Each function draws on a matplotlib `Figure` within `styled`, and returns what a click on it opens.
"""
