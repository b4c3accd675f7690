"""`lookaway eval`: what withdrawal costs in accuracy."""
