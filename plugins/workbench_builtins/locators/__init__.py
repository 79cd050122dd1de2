"""Locators: each proposes starts in a whole image."""
