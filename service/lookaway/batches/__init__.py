"""Files and batches, kept in Redis, and the worker that runs their items."""
