"""Turns a model's or a user's text into HTML in which it stays text, with its math set apart."""

import html
import re
from collections.abc import Callable, Sequence

from markdown_it import MarkdownIt

_INLINE, _DISPLAY, _CLOSE, _SLOT, _LABEL = "\ue000\ue001\ue002\ue003\ue004"
# Gradio would take every `$` for math. So the page tells KaTeX to seek these private characters.
LATEX_DELIMITERS = [
    {"left": _INLINE, "right": _CLOSE, "display": False},
    {"left": _DISPLAY, "right": _CLOSE, "display": True},
]
_RESERVED = re.compile("[\ue000-\ue004]")
_WORD = re.compile(r"[!-~]*")
# A lone `$` follows Pandoc's rule: no space inside either end, and no digit after the closing one.
_SPANS = re.compile(
    r"""(?P<code>^```.*?(?:^```|\Z)|`[^`\n]+`|\\\$)
    |\$\$(?P<dollars>(?:(?!\$\$).)+)\$\$
    |(?<!\\)\\\[(?P<brackets>(?:\\\\|(?!\\[\[\]]).)++)\\\]
    |\\\((?P<parens>(?:(?!\\[()]).)+)\\\)
    |\$(?P<dollar>[^\s$](?:[^$\n]*[^\s$\\])?)\$(?!\d)
    |(?P<times>(?<=[\w)])\*(?=[\w(]))""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# An image would make the browser call any address that the text names.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference", "lheading"])


def for_katex(latex: str, display: bool) -> str:
    return (_DISPLAY if display else _INLINE) + html.escape(latex) + _CLOSE


def to_html(
    text: str,
    labels: Sequence[tuple[int, str]] = (),
    formula: Callable[[str, bool], str] = for_katex,
    blocks: bool = True,
) -> str:
    """`labels` are pieces of HTML with their places in `text`, in order.

    Without `blocks`, "- 3" is no list and "> 3" no quotation.
    """
    text = _RESERVED.sub("\ufffd", text)
    formulas: list[str] = []
    source, position = [], 0
    places = [_word_end(text, place) for place, _ in reversed(labels)]

    def copy_to(end: int) -> None:
        nonlocal position
        while places and places[-1] <= end:
            place = max(places.pop(), position)  # One inside a formula follows it.
            source.append(text[position:place] + _LABEL)
            position = place
        source.append(text[position:end])

    for span in _SPANS.finditer(text):
        copy_to(span.start())
        position, kind = span.end(), span.lastgroup
        if kind == "code":
            source.append(span[0] + "\n" * span[0].startswith("```"))
        elif kind == "times":
            source.append(r"\*")
        else:
            formulas.append(formula(span[str(kind)], kind in ("dollars", "brackets")))
            source.append(_SLOT)
    copy_to(len(text))

    fillings = {_SLOT: iter(formulas), _LABEL: (label for _, label in labels)}
    rendered = (_MARKDOWN.render if blocks else _MARKDOWN.renderInline)("".join(source))
    rendered = re.sub(f"[{_SLOT}{_LABEL}]", lambda slot: next(fillings[slot[0]]), rendered)
    # On one line it is a single block of HTML, which Gradio's own Markdown leaves alone.
    return "<div>" + re.sub(r"(?<=>)\n", "", rendered).replace("\n", "&#10;") + "</div>"


def _word_end(text: str, place: int) -> int:
    """A label splits no word, and stands before no list's number or heading's sign."""
    place = min(place, len(text))
    if text[:place].rstrip(" ").endswith("\n"):
        return len(text[:place].rstrip())
    return place + len(_WORD.findall(text, place, place + 20)[0])
