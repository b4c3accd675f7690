"""`lookaway tutor`."""

import os
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lookaway.errors import LookawayError
from lookaway.own_service import own_service
from lookaway.stack.client import Client
from lookaway.stack.journal import open_journal
from lookaway.stack.layout import OUTPUTS, STATE_FOLDER
from lookaway.stack.outputs import summary, write_outputs
from lookaway.stack.reader import read_stack
from lookaway.stack.run import Run
from lookaway.stack.target import Target
from lookaway.tools import HOW_TO_GET_REDIS, REDIS, find_tool

_NAMED_FAULTS = 10


def tutor(path: Path, out: Path, defaults: dict[str, Any], target: Target) -> None:
    state = out / STATE_FOLDER
    with ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        stack = read_stack(path, defaults, scratch, skip=out)
        if left_out := stack.left_out:
            _tell(f"Left out {len(left_out):,} other files, such as {', '.join(left_out[:3])}.")
        journal = held.enter_context(closing(open_journal(out, OUTPUTS)))

        address = target.running()
        client = address and Client(address, out)
        model = client.card()["id"] if client else target.own_model
        run = Run(stack.entries, journal, model)
        try:
            if run.done < len(stack.entries):
                with ExitStack() as service:
                    client = client or _start_service(state, target, service)
                    with tqdm(total=len(stack.entries), initial=run.done, unit="problem") as bar:
                        for _ in run.steps(client, client.card()):
                            bar.update(run.done - bar.n)
            shutil.rmtree(state / "service", ignore_errors=True)
        except KeyboardInterrupt:
            _tell("Stopped. Run the same command to go on.")
            raise
        finally:
            results = run.results()
            write_outputs(out, path.resolve().name, stack.entries, results)

    faults = [(e, r) for e, r in zip(stack.entries, results, strict=True) if r["status"] == "error"]
    for entry, result in faults[:_NAMED_FAULTS]:
        _tell(f"{entry.place}: {result['error']['message']}")
    print(summary(results), *(out / name for name in OUTPUTS), sep="\n")
    if len(faults) == len(results):
        raise LookawayError("no problem could be answered; the lines above say why")


def _start_service(state: Path, target: Target, held: ExitStack) -> Client:
    """Its batches stay with the results, under the same key, so a later run finds them."""
    if not (find_tool(REDIS) or os.environ.get("LOOKAWAY_REDIS_URL")):
        raise LookawayError(f"batches need Redis; {HOW_TO_GET_REDIS}")
    if not (key_file := state / "key").exists():
        key_file.write_text(secrets.token_hex(24))
    flags = [*target.own_flags, f"--data-dir={state / 'service'}"]
    return Client(held.enter_context(own_service(flags, key_file.read_text())), state)


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
