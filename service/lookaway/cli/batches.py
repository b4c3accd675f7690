"""Lists, moves or deletes each API key's files and batches, with the service running or stopped.

  list           each owner's label, whether its key is in use, and what it has
  move OWNER     gives all that OWNER has to a key that you type, or pipe in
  delete OWNER   deletes all that OWNER has

Run it where the service runs, with the same --data-dir, or the same LOOKAWAY_REDIS_URL.
"""

import argparse
import asyncio
import getpass
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from lookaway.batches.maintenance import open_owners
from lookaway.batches.owners import Owner
from lookaway.cli.flags import given
from lookaway.cli.settings import load_settings
from lookaway.core.errors import LookawayError
from lookaway.core.logs import start_logging
from lookaway.core.settings import Settings
from lookaway.core.terminal import print_table, tell
from lookaway.protocol.access import tenant_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["list", "move", "delete"], metavar="ACTION", help="one of those above")
    add("owner", nargs="?", metavar="OWNER", help="a label from the list")
    add("--data-dir", type=Path, metavar="PATH", help="the service's, if not the default")
    add("--files-dir", type=Path, metavar="PATH", help="the service's, if it has one")
    add("--no-key", action="store_true", help="move to a service that runs without keys")
    add("--in-use", action="store_true", help="delete even though the owner's key is in use")


def run(args: argparse.Namespace) -> None:
    if (args.action == "list") != (args.owner is None):
        raise LookawayError("give `list`, or else `move` or `delete` and a label from the list")
    folders = given(args, "data_dir", "files_dir")
    settings = load_settings(lambda name: f"LOOKAWAY_{name.upper()}", host="127.0.0.1", **folders)
    tenant = tenant_of(_new_key()) if args.action == "move" and not args.no_key else ""
    start_logging()
    asyncio.run(_act(args, settings, tenant))


async def _act(args: argparse.Namespace, settings: Settings, tenant: str) -> None:
    async with open_owners(settings) as owners:
        if args.action == "list":
            _print(await owners.all(), settings.api_keys)
            return
        owner = await owners.find(args.owner)
        work = f"Files: {len(owner.files):,}. Batches: {len(owner.batches):,}."
        if args.action == "move":
            if tenant == owner.tenant:
                raise LookawayError("that key owns them already; give the new one")
            await owners.move(owner, tenant)
            print(f"Moved. {work}")
            if not await owners.is_in_use(tenant):
                tell("They wait until the service runs with the new LOOKAWAY_API_KEYS.")
        elif owner.in_use and not args.in_use:
            raise LookawayError("that owner's key is in use; add --in-use to delete all the same")
        else:
            await owners.delete(owner)
            print(f"Deleted. {work}")


def _new_key() -> str:
    """Not from LOOKAWAY_API_KEY: a key left there would get another's work, beyond sorting out."""
    key = ""
    with suppress(EOFError):
        key = getpass.getpass("The new key: ") if sys.stdin.isatty() else sys.stdin.readline()
    if not (key := key.strip()) or "," in key:
        raise LookawayError("give one new key on standard input")
    return key


def _print(owners: list[Owner], keys: list[str]) -> None:
    places = {tenant_of(key): f", number {place}" for place, key in enumerate(keys, 1)}
    rows = [["owner", "key", "files", "MiB", "batches", "unfinished", "last created"]]
    for owner in owners:
        last = max(int(record["created_at"]) for record in owner.files + owner.batches)
        numbers = (
            len(owner.files),
            round(sum(int(file["bytes"]) for file in owner.files) / (1 << 20)),
            len(owner.batches),
            sum(batch["status"] == "in_progress" for batch in owner.batches),
        )
        state = ("in use" if owner.in_use else "not in use") + places.get(owner.tenant, "")
        when = f"{datetime.fromtimestamp(last):%Y-%m-%d %H:%M}"
        rows.append([owner.label, state, *(f"{number:,}" for number in numbers), when])
    if owners:
        print_table(rows)
    else:
        print("No files or batches are stored.")
