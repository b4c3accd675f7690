"""SGLang on a CPU without its compiled kernels, whose published build needs CUDA."""

ATTENTION_BACKEND = "numba_paged"

OPENMP_DEFAULTS = {"GOMP_SPINCOUNT": "3000"}
"""By default a waiting thread spins so long that one busy neighbour slows decoding tenfold."""
