"""Text stays text, and math is set apart."""

import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.reports.markup import to_html

MARK = "<mark></mark>"


def plain(rendered):
    text = html.unescape(re.sub(r"<[^>]*>", "", rendered))
    return text.translate({0xE000: "«", 0xE001: "««", 0xE002: "»"})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("$3 and $5, so \\(x<y\\)", "$3 and $5, so «x<y»"),
        ("from $3-$5 or US$4, and $x$", "from $3-$5 or US$4, and «x»"),
        ("$2x_1 * y_1$ and \\[a\\\\[2pt]b\\]", "«2x_1 * y_1» and ««a\\\\[2pt]b»"),
        ("$$\na\n- b\n=\n$$", "««\na\n- b\n=\n»"),
        ("2*3*4 and a*(b)*c", "2*3*4 and a*(b)*c"),
        ("`$x$` and \\$y\\$", "$x$ and $y$"),
        ("```\n$x$\n```\n$y$", "$x$\n«y»"),
        ("<b>a</b> <script>", "<b>a</b> <script>"),
        ("[1]: a-note", "[1]: a-note"),
        ("\ue000x\ue002", "\ufffdx\ufffd"),
    ],
)
def test_what_is_shown(text, shown):
    assert plain(to_html(text)) == shown


def test_no_text_loads_anything():
    rendered = to_html("![a](http://other.example/a.png) [b](javascript:alert(1)) <img src=x>")
    assert not re.search(r"<img|href=.javascript", rendered)


def test_a_mark_splits_no_word_formula_or_list():
    text = "Apples $a + b$ end\n1. one\n2. two"
    rendered = to_html(text, [(3, MARK), (10, MARK), (text.index("2."), MARK)])
    assert plain(rendered.replace(MARK, "|")) == "Apples| «a + b»| endone|two"
    assert rendered.count("<li>") == 2


PIECES = st.sampled_from([*'$`*_\\()[]<>"|#-\n a1', "$$", "\\(", "\\)", "```", "](", "\n\n"])


@given(st.lists(PIECES, max_size=40).map("".join), st.lists(st.integers(0, 60), max_size=3))
def test_any_text_gives_one_line_with_only_our_tags_and_every_mark(text, places):
    rendered = to_html(text, [(place, MARK) for place in sorted(places)])
    assert "\n" not in rendered
    assert rendered.count(MARK) == len(places)
    allowed = "div|p|br|em|strong|code|pre|ul|ol|li|h\\d|hr|blockquote|mark|table|t[hrd]\\w*|tbody"
    assert "<" not in re.sub(rf"</?({allowed})( [\w]+=\"[^\"<]*\")*>", "", rendered)


@pytest.mark.parametrize(
    ("text", "shown"),
    [(r"\[a \\[2pt] b\]", r"««a \\[2pt] b»"), (r"\[1 \[2\]", "[1 ««2»")],
)
def test_a_formula_ends_at_the_next_opening_but_not_at_a_line_break(text, shown):
    """So no text is scanned again for each opening in it."""
    assert plain(to_html(text)) == shown
