"""Tracing and reshaping curves."""
