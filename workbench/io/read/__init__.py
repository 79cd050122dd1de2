"""From files and folders to sets of examples."""
