"""Reads problems from folders, zips, PDFs and tables."""
