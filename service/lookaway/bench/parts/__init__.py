"""Benchmarks of one part each. They print their figures."""
