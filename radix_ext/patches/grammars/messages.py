"""What the scheduler and a grammar's worker send each other."""

from typing import NamedTuple


class Source(NamedTuple):
    kind: str
    """SGLang's name for it: `json`, `regex`, `ebnf` or `structural_tag`."""
    text: str
    ignore_eos: bool = False


class Move(NamedTuple):
    rollback: int
    tokens: list[int]
    seconds: float
    """The worker dies if it takes longer."""


class Position(NamedTuple):
    """The answer to a source or a move, unless that is a `str` with the reason for a refusal."""

    mask: bytes
    """One bit for each token that may come next."""
    must_end: bool
    seconds: float
    """What the move took. After compiling, what a token took in the trial."""
    memory: int
    """The bytes that compiling took."""
