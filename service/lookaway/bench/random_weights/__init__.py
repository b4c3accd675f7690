"""Checkpoints with random weights, which show speed and exactness but never accuracy."""
