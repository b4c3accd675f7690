"""Progress shows on a terminal and nowhere else, and a table in a pipe is plain and whole."""

import os
import pty
import subprocess
import sys

from lookaway.core.terminal import print_table

COUNTING = """
from lookaway.core.terminal import Progress
with Progress("counting [up]", 4, done=1) as bar:
    bar.advance()
    print("the result")
"""


def count(stderr):
    env = os.environ | {"TERM": "xterm", "FORCE_COLOR": "1", "COLUMNS": "80"}
    command = [sys.executable, "-c", COUNTING]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=stderr, check=True)


def test_a_pipe_gets_no_progress():
    result = count(subprocess.PIPE)
    assert (result.stdout, result.stderr) == (b"the result\n", b"")


def test_a_terminal_gets_progress_and_the_result_stays_in_its_pipe():
    screen, terminal = pty.openpty()
    assert count(terminal).stdout == b"the result\n"
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        text = shown.read(1 << 16)
    assert b"counting [up]" in text
    assert b"2/4" in text


def test_a_table_in_a_pipe_has_one_plain_line_a_row(capsys):
    wide = "mvw:revisit_at=[bold]" * 10
    print_table([["policy", "[red]"], [wide, "1"]])
    header, row = capsys.readouterr().out.splitlines()
    assert (header.split(), row.split()) == (["policy", "[red]"], [wide, "1"])
