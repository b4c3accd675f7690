"""Models whose passes last long on the GPU, as a large model's do, so that races show."""
