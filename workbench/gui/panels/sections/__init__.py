"""Parts of tabs, each with one job."""
