"""How `ask`, the page and the tutor sample when they are not told."""

PLAIN_SAMPLING = {"temperature": 0, "max_tokens": 512}
"""A model that does not reason is greedy and brief. One that does keeps its own settings."""
