"""Runs each request's grammar in a process of its own, within limits of time and memory.

No library bounds every grammar, and a thread cannot be stopped. A process can, and shares no cache.

    in the scheduler        manager -> grammar -> process
    in a small process      spawner, which forks a worker for each request
    in the worker           worker -> matchers -> lark -> ebnf, schemas, tool_tags
"""
