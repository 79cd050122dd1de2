"""What each click, drag and key does."""
