"""A service of the run's own, on loopback."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psutil

from loadtest.traffic.plan import Plan
from lookaway.bench.workloads import DEFAULT, WRITE_TEXT, random_model
from lookaway.client.own_service import own_service
from lookaway.protocol.address import Address


@contextmanager
def own_target(
    plan: Plan, model: str | None, flags: Sequence[str]
) -> Iterator[tuple[Plan, Address, psutil.Process]]:
    """With the plan as its model needs it. Later flags win, so `flags` override ours."""
    with ExitStack() as stack:
        ours = [f"--data-dir={stack.enter_context(tempfile.TemporaryDirectory())}"]
        if plan.scenario.open_loop:
            # The default queue takes a CPU many minutes to fill, and as many to drain.
            ours.append(f"--max-requests={2 * plan.users}")
        if model:
            ours.append(f"--model={model}")
        else:
            folder, options = stack.enter_context(random_model(DEFAULT))
            ours += [f"--model={folder}", f"--engine-options={json.dumps(options)}"]
            plan = replace(plan, extra_body=WRITE_TEXT)
        others = set(psutil.Process().children())
        address = stack.enter_context(own_service([*ours, *flags]))
        [process] = set(psutil.Process().children()) - others
        yield plan, address, process
