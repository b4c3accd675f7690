"""Calls the public API, for the commands, the page and the benchmarks."""
