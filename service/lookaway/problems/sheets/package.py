"""The zip of XML parts and images that an xlsx or ods file is."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from lookaway.core.errors import LookawayError
from lookaway.problems.image_sources import SUFFIXES, save_image

MAX_UNPACKED_MIB = 256
"""For all that is not an image, and for each image."""


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, archive: ZipFile, file: str, scratch: Path):
        self._archive, self.file, self.scratch = archive, file, scratch
        self._members = {m.filename.replace("\\", "/").lower(): m for m in archive.infolist()}
        self._images: dict[str, Path] = {}
        sizes = {name: member.file_size for name, member in self._members.items()}
        text = sum(size for name, size in sizes.items() if not name.endswith(SUFFIXES))
        if max([text, *sizes.values()]) > MAX_UNPACKED_MIB << 20:
            raise LookawayError(
                f"{file} unpacks to over {MAX_UNPACKED_MIB} MiB; split it, or save it as CSV"
            )

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def tree(self, part: str | None) -> Element:
        """An empty one for a part that is not there."""
        if not part or part not in self:
            return Element("")
        with self._open(part) as file:
            return ElementTree.parse(file).getroot()

    def elements(self, part: str, *names: str) -> Iterator[tuple[str, Element]]:
        """Those with these names, each as it ends. It is emptied afterwards, to save memory."""
        with self._open(part) as file:
            for _, element in ElementTree.iterparse(file):
                if (name := name_of(element)) in names:
                    yield name, element
                    element.clear()

    def links(self, part: str) -> dict[str, Link]:
        """The other parts that an xlsx part refers to, by the ids that it uses for them."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: Link(
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join("/", folder, unquote(link.attrib["Target"])))[1:],
            )
            for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def image(self, part: str) -> Path | None:
        """None if the file only links to it."""
        if part in self and part not in self._images:
            with self._open(part) as file:
                self._images[part] = save_image(file.read(), self.scratch)
        return self._images.get(part)

    def _open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._members[part.lower()])


def name_of(element: Element) -> str:
    """Without its namespace, which differs between the versions of each format."""
    return element.tag.rpartition("}")[2]


def attributes(element: Element | None) -> dict[str, str]:
    items = () if element is None else element.items()
    return {name.rpartition("}")[2]: value for name, value in items}
