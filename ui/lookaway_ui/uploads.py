"""Takes one key's uploads into its folder, and removes them when they are old."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from os import stat_result
from pathlib import Path

from gradio.route_utils import GradioMultiPartParser
from gradio.routes import file_upload_statuses
from gradio_client.utils import strip_invalid_filename_characters  # type: ignore[import-untyped]
from starlette.formparsers import MultiPartException
from starlette.requests import Request

from lookaway.core.errors import LookawayError, TooLarge
from lookaway.protocol.uploads import refuse_if_slow
from lookaway_ui.owner import Owner, uploads_folder

LARGEST_UPLOAD = 1 << 30
_HOUR = 3600
_LIFETIME = 24 * _HOUR
_AT_ONCE = 32
_PROGRESS_KEPT_SECONDS = 10


class Uploads:
    def __init__(self, owner: Owner):
        self._owner = owner
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._announced_bytes = 0

    async def receive(self, request: Request, upload_id: str) -> list[str]:
        """Returns the files' paths. The same name and content give the same path."""
        size = _announced_size(request)
        async with self._places:
            self._announced_bytes += size
            try:
                await self._owner.in_thread(check_room, self._owner, self._announced_bytes)
                return await self._store(request, upload_id)
            finally:
                self._announced_bytes -= size
                asyncio.get_running_loop().call_later(
                    _PROGRESS_KEPT_SECONDS, file_upload_statuses.stop_tracking, upload_id
                )

    async def _store(self, request: Request, upload_id: str) -> list[str]:
        paths = []
        with tempfile.TemporaryDirectory(dir=self._owner.folder) as unfinished:
            file_upload_statuses.track(upload_id)
            parser = GradioMultiPartParser(
                request.headers,
                refuse_if_slow(request.stream()),
                max_fields=0,  # A field is held in memory, whatever its size.
                max_file_size=LARGEST_UPLOAD,
                upload_dir=unfinished,
                upload_id=upload_id,
                upload_progress=file_upload_statuses,
            )
            try:
                form = await parser.parse()
            except MultiPartException as error:
                kind = TooLarge if "maximum allowed size" in error.message else LookawayError
                raise kind(error.message) from None
            for upload in form.getlist("files"):
                await upload.close()
                name = strip_invalid_filename_characters(Path(upload.filename).name)
                path = (
                    self._owner.folder
                    / upload.sha.hexdigest()
                    / (name if name.strip(".") else "file")
                )
                path.parent.mkdir(exist_ok=True)
                paths.append(str(Path(upload.file.name).rename(path)))
        return paths


def check_room(owner: Owner, more_bytes: int = 0) -> None:
    """A key leaves as much of the disk free as it takes, for other keys and for Redis."""
    held = sum(status.st_blocks * 512 for _, status in _files_in(owner.folder))
    if held + more_bytes > shutil.disk_usage(owner.folder).free - more_bytes:
        raise TooLarge(
            "this key's files would take more of the disk than they leave free; send less, or "
            "wait: files are removed after a day"
        )


def _announced_size(request: Request) -> int:
    headers = request.headers
    if (
        not headers.get("content-type", "").startswith("multipart/form-data")
        or "content-length" not in headers
        or "transfer-encoding" in headers
    ):
        raise LookawayError("an upload must be a multipart form, with a Content-Length")
    return int(headers["content-length"])


def keep_removing_old_files() -> None:
    """Gradio's own clean-up knows nothing of thumbnails and of a batch's journal."""
    while True:
        time.sleep(_HOUR)
        for path, status in _files_in(uploads_folder()):
            if time.time() - status.st_mtime > _LIFETIME:
                with suppress(OSError):
                    path.unlink()


def _files_in(folder: Path) -> Iterator[tuple[Path, stat_result]]:
    for parent, _, names in folder.walk():
        for name in names:
            with suppress(OSError):
                yield parent / name, (parent / name).stat()
