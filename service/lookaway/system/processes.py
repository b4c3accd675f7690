"""Child processes that never outlive us."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def start(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Linux kills the child when the calling *thread* ends, even by SIGKILL.

    SGLang's own children ask for the same.
    """
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(command, start_new_session=True, preexec_fn=die_with_parent, **options)


def start_python(arguments: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    return start([sys.executable, "-P", *arguments], **options)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
