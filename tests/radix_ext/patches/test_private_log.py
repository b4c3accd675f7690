import os
import subprocess
import sys

from radix_ext.settings import PRIVATE_VARIABLE

SCRIPT = """
import logging, os, sys, threading, warnings
from radix_ext.patches.private_log import seal_log

def fail():
    try:
        raise KeyError(secret)
    except KeyError:
        raise RuntimeError(f"out of memory over {secret}")

secret = sys.argv[1]
own = logging.getLogger("library")
own.addHandler(logging.StreamHandler())
own.propagate = False
own.error("told in full")
seal_log()
own.error("%s", secret)
logging.getLogger("made.later").error(secret)
print(secret, flush=True)
warnings.warn(secret)
os.write(2, secret.encode())
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def test_a_sealed_log_says_where_and_never_what():
    command = [sys.executable, "-c", SCRIPT, "a student's work"]
    run = subprocess.run(
        command, env=os.environ | {PRIVATE_VARIABLE: "1"}, capture_output=True, text=True
    )
    log = run.stdout + run.stderr
    assert "student" not in log
    assert "told in full" in log
    assert "ERROR at library" in log
    assert "ERROR at made.later" in log
    assert log.count("KeyError: raised in fail") == 2
    assert log.count("RuntimeError: out of memory, raised in fail") == 2
