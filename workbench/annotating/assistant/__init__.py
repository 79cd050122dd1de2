"""The model that learns in the background, and its proposals."""
