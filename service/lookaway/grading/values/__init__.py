"""Reads a phrase into a typed value. A reader returns None unless it understands all of it."""
