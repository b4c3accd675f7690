"""SGLang on a CPU without its compiled kernels, whose published build needs CUDA."""

ATTENTION_BACKEND = "numba_paged"

# SGLang would fill nearly all free memory with KV, but other programs need this memory too.
DEFAULT_POOL_TOKENS = 32768
DEFAULT_RUNNING_REQUESTS = 128

OPENMP_DEFAULTS = {"GOMP_SPINCOUNT": "3000"}
"""By default a waiting thread spins so long that one busy neighbour slows decoding tenfold."""
