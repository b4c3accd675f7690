"""Where the settings put files and batches, for the service and for the operator's command."""

from pathlib import Path

from lookaway.batches.contents import Contents
from lookaway.batches.private_redis import PrivateRedis
from lookaway.batches.room import Room
from lookaway.batches.store import Store
from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings


class Storage:
    def __init__(self, settings: Settings, data_dir: Path):
        self.private = private = (
            None if settings.redis_url else PrivateRedis(data_dir, settings.retention_seconds)
        )
        self.store = store = Store(private.url if private else str(settings.redis_url))
        # The services on an outside Redis may share no disk.
        folder = settings.files_dir or (data_dir / "files" if private else None)
        if folder:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise LookawayError(
                    f"cannot write in {folder.resolve()}: {error.strerror}; choose another "
                    "--files-dir"
                ) from None
        if private:
            store.known_fault = lambda: private.fault
        limits = (private.folder, private.memory) if private else None
        room = Room(store, folder, limits, shared=len(settings.api_keys) > 1)
        self.contents = Contents(store, folder, room)
