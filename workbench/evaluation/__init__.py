"""Cross-validation, annotation checks, figures and the report."""
