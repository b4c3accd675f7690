"""Starts SGLang's workers by fork, so that each need not import everything again."""

import gc
import multiprocessing
import os
from typing import Any

from sglang.srt.platforms import current_platform

from radix_ext.cpu.platform import PlainCpuPlatform
from radix_ext.settings import FORK_VARIABLE


def fork_workers(*args: Any, **kwargs: Any) -> None:
    """Only on request, since a process that has used OpenMP or CUDA cannot fork safely."""
    if os.environ.get(FORK_VARIABLE) == "1" and isinstance(current_platform, PlainCpuPlatform):
        gc.freeze()  # Keeps the shared pages shared.
        multiprocessing.set_start_method("fork", force=True)
