"""What a grammar may cost, and what the client is told past that.

Times are processor time, so a busy machine refuses nothing more than an idle one.
"""

COMPILE_SECONDS = 1.5
TOKEN_SECONDS = 0.01
"""On average. One walk over 150,000 tokens takes about half of this, and most steps need none."""
BURST_SECONDS = 0.25
"""How far a grammar may run ahead of that average."""
LEAST_BURST_SECONDS = 0.05
"""A tenant's grammars share one burst, but each keeps this much."""
COMPILE_BYTES = 256 << 20
GROWTH_BYTES = 64 << 20
"""After it has compiled."""

TOO_COSTLY = (
    "the grammar takes too much time or memory; "
    "simplify its nested repeats, large counts or ambiguous rules"
)
NO_WAY_OUT = "the grammar leads to a point where no token can follow; give each rule a way to end"
