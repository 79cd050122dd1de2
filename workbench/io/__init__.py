"""Opening, importing and exporting annotations through format plugins."""
