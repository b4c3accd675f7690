"""One `sglang serve` process, and the supervisor that keeps it running."""
