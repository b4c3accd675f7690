"""The public HTTP API, in front of a replica."""
