"""Reads a spreadsheet's cells as they look on the screen."""
