"""Measures what one key that misbehaves costs another key."""
