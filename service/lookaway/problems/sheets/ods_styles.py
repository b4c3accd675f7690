"""What the styles of an ods file say about text, sizes and images."""

import re
from xml.etree.ElementTree import Element

from lookaway.problems.sheets.cells import Font
from lookaway.problems.sheets.package import attributes

_POINTS = {"cm": 72 / 2.54, "mm": 7.2 / 2.54, "in": 72, "pt": 1, "pc": 12, "px": 0.75}


class Styles:
    def __init__(self) -> None:
        self._properties: dict[tuple[str, str | None], dict[str, str]] = {}

    def add(self, style: Element) -> None:
        given = attributes(style)
        family = given.get("family", "")
        properties = dict(self.of(family, given.get("parent-style-name")))
        for group in style:
            properties |= attributes(group)
        self._properties[family, given.get("name", "")] = properties

    def of(self, family: str, name: str | None) -> dict[str, str]:
        return self._properties.get((family, name), {})

    def font(self, family: str, name: str | None, inherited: Font) -> Font:
        properties, (position, struck) = self.of(family, name), inherited
        if height := properties.get("text-position"):
            position = "subscript" if height.startswith(("sub", "-")) else "superscript"
            position = "baseline" if height.startswith("0%") else position
        if lines := {properties.get(f"text-line-through-{n}") for n in ("style", "type")} - {None}:
            struck = "none" not in lines
        return Font(position, struck)


def points(length: str | None) -> float | None:
    return float(length[:-2]) * _POINTS[length[-2:]] if length else None


def is_cropped(properties: dict[str, str]) -> bool:
    return bool(re.search("[1-9]", properties.get("clip", "")))
