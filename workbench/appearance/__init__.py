"""The papers' appearance model: its frame, levels and mixtures, and the search loop around them."""
