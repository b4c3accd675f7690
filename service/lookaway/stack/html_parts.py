"""Pieces of a self-contained page, which runs no script and loads nothing."""

import html
import io
import re
from contextlib import suppress
from xml.etree import ElementTree

import pybase64
from latex2mathml.converter import convert_to_element

from lookaway.errors import ImageError
from lookaway.markup import to_html
from lookaway.stack.pictures import Source

_PICTURE_PIXELS = 800 * 600
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: auto; padding: 1rem; }
article { border-top: 1px solid #ccc; padding: 1rem 0; display: grid; gap: 0 2rem;
  grid-template-columns: 1fr 1fr; break-inside: avoid;
  content-visibility: auto; contain-intrinsic-size: auto 24rem; }
@media (max-width: 40rem) { article { display: block; } }
article > div { min-width: 0; overflow: auto; overflow-wrap: anywhere; }
h2 { grid-column: 1 / -1; margin: 0; font-size: 1.1rem; overflow-wrap: anywhere; }
h3 { margin: .8rem 0 0; font-size: .8rem; text-transform: uppercase; color: #555; }
p, ol { margin: .3rem 0; } img { max-width: 100%; max-height: 30rem; margin-top: .5rem; }
mark { padding: .1em .6em; border-radius: 1em; font-size: .85rem; background: #fef3c7; }
.correct { background: #d1fae5; } .incorrect, .error { background: #fee2e2; }
table { border-collapse: collapse; } th, td { padding: .2rem .7rem; text-align: left; }
tr { border-top: 1px solid #ddd; } .away { background: #dbeafe; }
</style>"""


def section(heading: str, content: object, numbering: str = "1") -> str:
    if not content:
        return ""
    if isinstance(content, list):
        items = "".join(
            f"<li>{to_html(str(text), formula=mathml, blocks=False)}</li>" for text in content
        )
        return f'<h3>{heading}</h3><ol type="{numbering}">{items}</ol>'
    return f"<h3>{heading}</h3>{to_html(str(content), formula=mathml, blocks=False)}"


def as_math(answer: object) -> object:
    """An answer is often LaTeX with no delimiters."""
    bare = isinstance(answer, str) and "\\" in answer and not re.search(r"\$|\\[(\[]", answer)
    return f"\\({answer}\\)" if bare else answer


def mathml(latex: str, display: bool) -> str:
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


def picture_html(source: Source) -> str:
    name, buffer = html.escape(source.name), io.BytesIO()
    with suppress(ImageError):
        if picture := source.read():
            picture.as_shown(_PICTURE_PIXELS).save(buffer, "JPEG", quality=80)
            content = pybase64.b64encode_as_string(buffer.getvalue())
            return f'<img alt="{name}" src="data:image/jpeg;base64,{content}">'
    return f"<p>{name}</p>"
