"""The images of an xlsx file: those that float over cells, and those that are a cell's value."""

import io
import math
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element

from PIL import ImageOps

from lookaway.core.errors import ImageError
from lookaway.images.files import MAX_PIXELS, ImageFile
from lookaway.problems.image_sources import save_image
from lookaway.problems.sheets.package import Link, Package, attributes, name_of
from lookaway.problems.sheets.sheet import Axis, Sheet

_UNITS_A_POINT, _UNITS_A_DEGREE, _UNITS_A_WHOLE = 12_700, 60_000, 100_000
_NOT_IMAGES = ("sp", "cxnSp", "graphicFrame", "contentPart")


def images_in_cells(package: Package, parts: dict[str, str]) -> dict[int, Path | None]:
    """By a cell's `vm`. That leads through the metadata to a rich value, and on to a link."""
    if not (listing := parts.get("richValueRel")):
        return {}
    links = package.links(listing)
    targets = [links[attributes(each)["id"]].part for each in package.tree(listing)]
    structures = [
        [key.get("n") for key in structure]
        for structure in package.tree(parts.get("rdRichValueStructure"))
    ]
    values = [
        dict(zip(structures[int(value.attrib["s"])], value.iterfind("{*}v"), strict=False))
        for value in package.tree(parts.get("rdRichValue")).iterfind("{*}rv")
    ]
    metadata = package.tree(parts.get("sheetMetadata"))
    blocks = metadata.findall("{*}futureMetadata[@name='XLRICHVALUE']//{*}rvb")
    images = {}
    for number, record in enumerate(metadata.iterfind("{*}valueMetadata/{*}bk/{*}rc"), 1):
        value = values[int(blocks[int(record.attrib["v"])].attrib["i"])]
        if (index := value.get("_rvRel:LocalImageIdentifier")) is not None:
            images[number] = package.image(targets[int(index.text or 0)])
    return images


def add_drawings(sheet: Sheet, package: Package, part: str) -> None:
    for kind, drawing in package.links(part).values():
        if kind != "drawing":
            continue
        links = package.links(drawing)
        for each in package.tree(drawing):
            # Equations and ink are wrapped, with a stand-in for older programs.
            wrapped = each.find("{*}Choice/*")
            anchor = each if wrapped is None else wrapped
            if attributes(anchor.find(".//{*}cNvPr")).get("hidden") in ("1", "true"):
                continue
            row = _place(anchor, sheet.rows, "row", "y")
            column = _place(anchor, sheet.columns, "col", "x")
            if any(name_of(element) in _NOT_IMAGES for element in anchor.iter()):
                sheet.draw(row, column, None)
            for image in anchor.iterfind(".//{*}pic"):
                sheet.draw(row, column, _as_shown(image, package, links))


def _place(anchor: Element, axis: Axis, line: str, direction: str) -> int:
    size = attributes(anchor.find(f".//{{*}}ext[@c{direction}]")).get(f"c{direction}", math.inf)
    index = anchor.findtext(f"{{*}}from/{{*}}{line}")
    on_sheet = attributes(anchor.find("{*}pos")).get(direction, "0")
    offset = anchor.findtext(f"{{*}}from/{{*}}{line}Off", on_sheet)
    return axis.holding(
        int(index) if index else None, float(offset) / _UNITS_A_POINT, float(size) / _UNITS_A_POINT
    )


def _as_shown(element: Element, package: Package, links: dict[str, Link]) -> Path | None:
    """The file keeps the whole of a cropped image, which may show other problems or the key."""
    link = links.get(attributes(element.find(".//{*}blip")).get("embed", ""))
    path = package.image(link.part) if link else None
    crop, turn = attributes(element.find(".//{*}srcRect")), attributes(element.find(".//{*}xfrm"))
    left, top, right, bottom = (max(0, int(crop.get(side, 0))) / _UNITS_A_WHOLE for side in "ltrb")
    degrees = int(turn.get("rot", 0)) / _UNITS_A_DEGREE
    flips = [
        flip
        for name, flip in (("flipH", ImageOps.mirror), ("flipV", ImageOps.flip))
        if turn.get(name) in ("1", "true")
    ]
    if not (path and (left or top or right or bottom or degrees or flips)):
        return path
    with suppress(ImageError, ValueError):
        image = ImageFile.from_file(path).as_shown(MAX_PIXELS)
        width, height = image.size
        image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
        for flip in flips:
            image = flip(image)
        buffer = io.BytesIO()
        image.rotate(-degrees, expand=True, fillcolor="white").save(buffer, "PNG", compress_level=1)
        return save_image(buffer.getvalue(), package.scratch)
    return None
