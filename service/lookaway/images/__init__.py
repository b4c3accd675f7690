"""Reading image files and data URLs."""
