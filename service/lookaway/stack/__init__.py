"""A stack of problems: read from files, sent through the public API, and written up."""
