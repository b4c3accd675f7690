"""Checks a draft against the whole image, and chooses glimpses. Knows how, not when."""
