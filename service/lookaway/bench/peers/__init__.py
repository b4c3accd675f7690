"""Other ways to run SmolVLM on a CPU."""
