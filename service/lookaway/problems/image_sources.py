"""Where a problem's images are, and how they are read."""

import hashlib
import io
import math
import re
import threading
import unicodedata
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pypdfium2
from PIL import Image

from lookaway.core.errors import ImageError, LookawayError
from lookaway.images.data_urls import decode_data_url, is_data_url
from lookaway.images.files import FORMATS, ImageFile
from lookaway.images.pages import MAX_PAGES, is_animation, page_frames

SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".heic",
    ".heif",
    ".avif",
    ".tif",
    ".tiff",
    ".gif",
    ".bmp",
)
INLINE = "an inline image"
_BASE64 = re.compile(r"[A-Za-z0-9+/]{65}[A-Za-z0-9+/=\s]*")
_PAGE_PIXELS = 4_000_000
_PDFIUM = threading.Lock()
"""PDFium is not safe for threads, even on separate documents."""


@dataclass(frozen=True)
class ImageSource:
    name: str
    """As the user knows it."""
    location: Path | str
    """A file, or a web address."""
    page: int | None = None
    """Of a PDF, or the frame of a scan."""
    is_animated: bool = False

    def read(self) -> ImageFile | None:
        """None for a web address, which is the service's to fetch or refuse."""
        if isinstance(self.location, str):
            return None
        if self.page is None:
            return ImageFile.from_file(self.location, self.name)
        if self.location.suffix.lower() != ".pdf":
            return ImageFile.from_frame(self.location, self.page, self.name)
        buffer = io.BytesIO()
        try:
            with _PDFIUM, closing(pypdfium2.PdfDocument(self.location)) as document:
                document.init_forms()  # Or what was typed into a form would not show.
                page = document[self.page]
                scale = math.sqrt(_PAGE_PIXELS / math.prod(page.get_size()))
                page.render(scale=scale).to_pil().save(buffer, "BMP")
        except (pypdfium2.PdfiumError, ValueError):
            raise ImageError(f"{self.name} cannot be drawn; print the PDF to a new one") from None
        return ImageFile(buffer.getvalue(), self.name)

    def url(self, max_pixels: int) -> str:
        image = self.read()
        return image.for_model(max_pixels).url if image else str(self.location)

    def identity(self) -> str:
        """Changes when the image does."""
        if isinstance(self.location, str):
            return self.location
        with suppress(OSError):  # Reading it will say why.
            return f"{_digest(self.location, self.location.stat().st_mtime_ns)} {self.page}"
        return str(self.location)


@cache
def _digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sources_in(path: Path, name: str) -> list[ImageSource]:
    """A photo, or the pages of a PDF or a scan."""
    if path.suffix.lower() != ".pdf":
        return _frames_in(path, name)
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(path)) as document:
            return [ImageSource(f"{name} page {n + 1}", path, n) for n in range(len(document))]
    except pypdfium2.PdfiumError:
        raise LookawayError(f"{name} is damaged or has a password; save it again") from None


def _frames_in(path: Path, name: str) -> list[ImageSource]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            frames, is_animated = page_frames(image), is_animation(image)
    except Exception:  # Reading it will say why.
        return [ImageSource(name, path)]
    if len(frames) > MAX_PAGES:
        raise ImageError(f"{name} has over {MAX_PAGES:,} pages; split it")
    if len(frames) == 1:
        return [ImageSource(name, path, is_animated=is_animated)]
    return [ImageSource(f"{name} page {n}", path, frame) for n, frame in enumerate(frames, 1)]


def save_image(content: bytes, scratch: Path) -> Path:
    """For one that came inside a table."""
    path = scratch / f".inline-{hashlib.sha256(content).hexdigest()}"
    scratch.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


class Finder:
    """Finds the files that a table names: in any letter case, and with either slash.

    With `inside`, nothing outside that folder is found. Inline images are saved in `scratch`, so
    that a table of any size takes little memory.
    """

    def __init__(self, folder: Path, inside: Path | None, scratch: Path):
        self._folder, self._inside = folder, inside and inside.resolve()
        self._scratch = scratch
        self._listing, self._sources = cache(_listing), cache(sources_in)

    def find(self, name: str) -> list[ImageSource]:
        if is_data_url(name) or _BASE64.fullmatch(name, endpos=4096):
            content = decode_data_url(name if is_data_url(name) else f"data:;base64,{name}", INLINE)
            return sources_in(save_image(content, self._scratch), INLINE)
        if name.lower().startswith(("http://", "https://")):
            return [ImageSource(name, name)]
        whole = Path(name.replace("\\", "/"))
        # A table from another computer has its paths, and the photos now lie beside it.
        foreign = whole.is_absolute() or ":" in name or self._inside
        # Benchmarks name images from inside `images`, or keep that folder one level up.
        published = Path(".." if whole.parts[:1] == ("images",) else "images", whole)
        for path in (whole, *[Path(whole.name)] * bool(foreign), published):
            if found := self._walk(path):
                return list(self._sources(found, name))
        raise ImageError(f"there is no file {name:.200} beside the table; correct the name")

    def _walk(self, path: Path) -> Path | None:
        found = self._folder
        for part in path.parts:
            matches = self._listing(found).get(_folded(part), [])
            exact = part in ("/", "..") or part in matches
            if not exact and len(matches) != 1:
                return None
            found /= part if exact else matches[0]
        allowed = not self._inside or found.resolve().is_relative_to(self._inside)
        return found if allowed and found.is_file() else None


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for path in folder.iterdir():
            names.setdefault(_folded(path.name), []).append(path.name)
            if path.suffix.lower() in SUFFIXES:  # Windows hides the ending, so people leave it out.
                names.setdefault(_folded(path.stem), []).append(path.name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
