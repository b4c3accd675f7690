"""Where tokens stand after a re-prefill. The engine and training share it."""
