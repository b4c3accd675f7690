"""Compares an answer that was read with its key."""
