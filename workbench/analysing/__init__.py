"""Running an analysis, and saving what it found."""
