"""The HTTP routes, and the life cycle of the process that serves them."""
