"""The shapes on the wire: requests, errors, streams, keys and metrics."""
