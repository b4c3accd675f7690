"""`lookaway tutor`."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from lookaway.errors import LookawayError
from lookaway.progress import resumable, tell, tell_faults
from lookaway.stack.batch_service import BatchService
from lookaway.stack.journal import open_journal
from lookaway.stack.layout import OUTPUTS
from lookaway.stack.outputs import summary, write_outputs
from lookaway.stack.reader import read_stack
from lookaway.stack.run import Run
from lookaway.stack.target import Target


def tutor(path: Path, out: Path, defaults: dict[str, Any], target: Target) -> None:
    with ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        stack = read_stack(path, defaults, scratch, skip=out)
        if left_out := stack.left_out:
            tell(f"Left out {len(left_out):,} other files, such as {', '.join(left_out[:3])}.")
        journal = held.enter_context(closing(open_journal(out, OUTPUTS)))
        service = BatchService(target, out)
        run = Run(stack.entries, journal, service.model)
        try:
            with resumable(), service:
                service.finish(run)
        finally:
            results = run.results()
            write_outputs(out, path.resolve().name, stack.entries, results)

    pairs = zip(stack.entries, results, strict=True)
    faults = [(e.place, r["error"]["message"]) for e, r in pairs if r["status"] == "error"]
    tell_faults(faults, "The report")
    print(summary(results), *(out / name for name in OUTPUTS), sep="\n")
    if len(faults) == len(results):
        raise LookawayError("no problem could be answered; the lines above say why")
