"""Benchmarks. Run one alone, from the checkout: `python -m loadtest.NAME`."""
