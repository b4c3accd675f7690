"""`lookaway tutor`."""

import os
import secrets
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lookaway.address import Address
from lookaway.errors import LookawayError
from lookaway.models import default_model
from lookaway.own_service import own_service
from lookaway.stack.client import Client
from lookaway.stack.journal import Journal
from lookaway.stack.layout import OUTPUTS, STATE_FOLDER
from lookaway.stack.outputs import summary, write_outputs
from lookaway.stack.reader import read_stack
from lookaway.stack.run import Run
from lookaway.tools import HOW_TO_GET_REDIS, REDIS, find_tool

_USUAL_URL = "http://127.0.0.1:8000"
_NAMED_FAULTS = 10


def tutor(
    path: Path, out: Path, defaults: dict[str, Any], url: str | None, own_flags: list[str]
) -> None:
    """`own_flags` are for a service that is started here."""
    if url and own_flags:
        raise LookawayError("a running service has its own model; leave out --url or the model")
    state = out / STATE_FOLDER
    with ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        stack = read_stack(path, defaults, scratch, skip=out)
        if left_out := stack.left_out:
            _tell(f"Left out {len(left_out):,} other files, such as {', '.join(left_out[:3])}.")
        journal = held.enter_context(closing(_open_journal(out)))

        client = None if own_flags else _running_service(url, out)
        named = [flag.removeprefix("--model=") for flag in own_flags if flag.startswith("--model=")]
        model = client.card()["id"] if client else next(iter(named), _usual_model())
        run = Run(stack.entries, journal, model)
        try:
            if run.done < len(stack.entries):
                with ExitStack() as service:
                    client = client or _start_service(state, own_flags, model, service)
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


def _usual_model() -> str:
    return os.environ.get("LOOKAWAY_MODEL") or default_model()


def _open_journal(out: Path) -> Journal:
    state = out / STATE_FOLDER
    try:
        if not state.is_dir() and (theirs := [name for name in OUTPUTS if (out / name).exists()]):
            raise LookawayError(f"{out / theirs[0]} is not ours to replace; choose another --out")
        out.mkdir(parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
        return Journal(state)
    except OSError as error:
        raise LookawayError(
            f"cannot write in {out}: {error.strerror}; choose another --out"
        ) from None


def _running_service(url: str | None, out: Path) -> Client | None:
    client = Client(Address(url or _USUAL_URL, os.environ.get("LOOKAWAY_API_KEY") or "none"), out)
    if url:
        return client
    with suppress(LookawayError):
        if client.card().get("owned_by") == "lookaway":
            _tell(f"Using the service at {_USUAL_URL}.")
            return client
    return None


def _start_service(state: Path, flags: list[str], model: str, held: ExitStack) -> Client:
    """Its batches stay with the results, under the same key, so a later run finds them."""
    if not (find_tool(REDIS) or os.environ.get("LOOKAWAY_REDIS_URL")):
        raise LookawayError(f"batches need Redis; {HOW_TO_GET_REDIS}")
    if not (key_file := state / "key").exists():
        key_file.write_text(secrets.token_hex(24))
    flags = [*flags, f"--model={model}", f"--data-dir={state / 'service'}"]
    return Client(held.enter_context(own_service(flags, key_file.read_text())), state)


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
