"""Gives symbols, numbers and words one spelling each."""
