"""Finds the phrase that is the final answer, among working, checks and talk."""
