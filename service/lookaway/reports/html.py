"""Renders the reports' templates. They escape all that these filters have not made safe."""

import html
import io
import re
from contextlib import suppress
from typing import Any, TextIO
from xml.etree import ElementTree

import jinja2
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from lookaway.core.errors import ImageError
from lookaway.core.json_type import Json
from lookaway.images.data_urls import encode_data_url
from lookaway.problems.image_sources import ImageSource
from lookaway.reports.event_labels import labels_in
from lookaway.reports.markup import to_html

_THUMBNAIL_PIXELS = 800 * 600


def render(file: TextIO, template: str, **values: Any) -> None:
    """Writes as it goes, so a report of any length takes little memory."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lookaway.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as_math": _as_math,
        "inline": _inline,
        "thousands": "{:,}".format,
        "thumbnail": thumbnail,
        "with_events": _with_events,
    }
    file.writelines(environment.get_template(template).generate(values))


def thumbnail(source: ImageSource) -> tuple[str, str | None]:
    """Its name, and a data URL unless it is on the web or cannot be read."""
    buffer = io.BytesIO()
    with suppress(ImageError):
        if image := source.read():
            image.as_shown(_THUMBNAIL_PIXELS).save(buffer, "JPEG", quality=80)
            return source.name, encode_data_url(buffer.getvalue(), "JPEG")
    return source.name, None


def _inline(text: object) -> Markup:
    return Markup(to_html(str(text), formula=_mathml, blocks=False))


def _with_events(answer: Json, part: str) -> Markup:
    return Markup(to_html(answer[part], labels_in(part, answer["vision"]["events"]), _mathml))


def _as_math(answer: object) -> object:
    """An answer is often LaTeX with no delimiters."""
    bare = isinstance(answer, str) and "\\" in answer and not re.search(r"\$|\\[(\[]", answer)
    return f"\\({answer}\\)" if bare else answer


def _mathml(latex: str, display: bool) -> str:
    """Serialised here, because the converter's own output leaves `\\text{<b>}` unescaped."""
    try:
        root = convert_to_element(latex, display="block" if display else "inline")
    except Exception:  # Its errors have no common base.
        return f"<code>{html.escape(latex)}</code>"
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        for name in ("href", "style", "class", "id"):
            element.attrib.pop(name, None)
    return ElementTree.tostring(root, encoding="unicode")
