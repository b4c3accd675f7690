"""Gives each symbol one spelling, whatever the script, the keyboard or the markup."""

import re
import unicodedata

from lookaway.grading.text.latex import without_latex

_STRUCK_OUT = re.compile(r"~~[^~\n]+~~|<(s|del|strike)>[^<]*</\1>|(?:.[\u0335\u0336])+")
_MARKED = re.compile(
    r"<(answer|final_answer)>([^<]{0,2000}(?:<(?!/)[^<]{0,2000}){0,9})</\1>"
    r"|<\|begin_of_box\|>([^|]*)<\|end_of_box\|>|(?<!#)####(?!#)([^\n]+)\s*\Z"
    r'|\{(?:[^{}]{0,2000},)?\s*"(?:final_)?answer"\s*:\s*"?([^"{}]*)"?\s*\}',
    re.IGNORECASE,
)
_BULLET = r"(?m)^ *- +"
_BOLD = re.compile(r"(?<![\w)])\*\*([^*\n:]{1,80})\*\*(?!:)")
_BEFORE_FOLDING = str.maketrans({"º": "°", "˚": "°", "…": "...", "″": '"', "ℝ": "all real numbers"})
_SYMBOLS = str.maketrans(
    dict.fromkeys("−–—‐", "-")
    | dict.fromkeys("×·⋅∙✕", "*")
    | dict.fromkeys("’‘′", "'")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("→⟹⇔", "⇒")
    | dict.fromkeys("、،٬", ",")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff\ufe0f`\r", "")
    | {"⁄": "/", "∶": ":", "⩽": "≤", "⩾": "≥", "⟨": "<", "⟩": ">", "。": ". ", "٫": ".", "٪": "%"}
    | {"✔": "✓", "✅": "✓", "∛": "√_3 ", "Ø": "∅", "【": "[", "】": "]"}
)
_SPELLINGS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"(?<![\w)*])(\*\*|__)(?=[^\s_])(.{1,500}?)\1", r"\2"),  # Bold.
        (r"(?<=[\w)]) ?\*\* ?(?=[\w(-])(?![A-Za-z]{3})", "^"),
        (r"\*\*|^ *(?:#+|[•*]|[->](?= [A-Z][a-z]{2})) +", ""),  # Headings and bullets.
        (r"(?<![\w)*] )(?<![\w)*])\*(\S[^*\n]{0,80})\*(?![\w(])", r"\1"),
        (r"<=>|<->|-+>|==>", "⇒"),
        (r"^([^=<>\n]*[a-z] ?)=>(?=[^=<>\n]*$)", r"\1≥"),
        (r"=>", "⇒"),
        (r"<=|=<", "≤"),
        (r">=", "≥"),
        (r"(?<!\d)!=|=/=|<>", "≠"),
        (r"\+/?-(?=\s*[\d√(a-z])", "±"),
        (r"==", "="),
        (r"(?<=[\d)])(or|and)(?=[a-zA-Z][=(<>]|[(\d-])", r" \1 "),
        (r"(?i)sqrt ?", "√"),
        (r"√\((\d+)\)(?![\d.^])", r"√\1"),
        (r"^\.{3} ?(?=\d)|, ?\.{3}$", ""),
        (r"((?<![\d.])0|[$£€]\d+)\. (?=\d+\s*\Z)", r"\1."),
        (r"^\| ?([a-zA-Z][^|\n]*?) ?\| ?([^|\n]+?) ?\|$", r"\1: \2"),  # A table's row.
        (r"\{ \}", "{}"),
        (r"(?i)\b(counter|anti|north|south)[- ](?=clockwise|east|west)", r"\1"),
        (r"⟦(\d+!)⟧", r"⟦(\1)⟧"),
        (r"(?<=\d)(?:です|입니다)", ""),
        (r"~=?(?= ?[\d$£€])", "≈"),
        (r"(?<=\.\d)\u0307(?!\d)", "\u0305"),
        (r"(?:\d\u0305)+|\d\u0307(?:\d*\u0307)?", lambda m: f"({re.sub(r'\D', '', m[0])})"),
        (r"\^\((\d+)\)(?!\d)", r"^\1"),
        (r"(?<!\S)[:;]-?[)D(](?!\S)|[\U0001f600-\U0001f60f\U0001f642\U0001f44d]", ""),
        (r"[^\S\n]+", " "),
    )
]


def plain(text: str) -> str:
    """Without markup, and without what was struck out. What is marked as the answer is in ⟦ ⟧."""
    text = _STRUCK_OUT.sub(" ", text)
    text = _MARKED.sub(lambda m: f" ⟦{' '.join(m[m.lastindex or 0].split())}⟧", text)
    text = re.sub(r"<sup>(\w+)</sup>", r"^(\1)", text)
    text = re.sub("[⁺⁻]?[⁰¹²³⁴-⁹ⁿˣ]+", lambda found: f"^({found[0]})", text)
    text = re.sub("[₀-₉]+", lambda found: f"_{found[0]} ", text)
    text = re.sub("(?<=\\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = re.sub(r"(?<![\d.])0·(?=\d)", "0.", text)
    text = unicodedata.normalize("NFKC", text.translate(_BEFORE_FOLDING)).translate(_SYMBOLS)
    text = re.sub(r"(?![0-9])\d", lambda digit: str(unicodedata.digit(digit[0])), text)
    text = _with_bold_marked(without_latex(text))
    if len(re.findall(_BULLET, text)) > 1:
        text = re.sub(_BULLET, "", text)
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return text.strip()


def _with_bold_marked(text: str) -> str:
    """One value in bold is the answer, if nothing else is called that."""
    spans = [span for span in _BOLD.findall(text) if re.search(r"\d", span)]
    if (
        len(set(spans)) != 1
        or len(spans[0].split()) > 4
        or re.search("(?i)⟦|answer(?: is|:)|step", text)
    ):
        return text
    before, _, after = text.partition(f"**{spans[0]}**")
    if re.search(r"\d.*(?:\. |\n)", before) and re.search(r"(?:\. |\n).*\d", after):
        return text  # In the middle of the working, bold marks a step.
    return text.replace(f"**{spans[0]}**", f"⟦{spans[0]}⟧")


def unboxed(text: str) -> str:
    return re.sub("[⟦⟧]", "", text).strip()


def boxed(text: str) -> str:
    """What its one box holds, unless that is denied. Otherwise all of it."""
    found = re.fullmatch(r"(?:(?!(?:not|n't|or|maybe) \W*⟦)[^⟦])*⟦([^⟦⟧]*)⟧(?!\W*or\b)[^⟦]*", text)
    return found[1].strip() if found else unboxed(text)


def squeezed(text: str) -> str:
    """For asking whether two texts are written alike."""
    return re.sub(r"\s", "", unboxed(text)).casefold().rstrip(".")
