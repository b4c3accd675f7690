"""Gives the verdict for each kind of key: a value, words, a choice, or labelled parts."""
