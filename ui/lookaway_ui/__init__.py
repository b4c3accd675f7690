"""The chat page: a client of the public API, and of nothing else."""
