"""Locust scenarios against a whole service.

Locust patches the standard library on import, so only `swarm` and what it alone imports (`users`,
`shared`, `batch`) may use it. They run in a process of their own.
"""
