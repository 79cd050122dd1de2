"""The window as a whole: its dock, menus, image list and files."""
