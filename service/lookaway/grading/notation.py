"""Turns math as people type it into LaTeX."""

import re
import unicodedata

_FUNCTIONS = ("arcsin", "arccos", "arctan", "sin", "cos", "tan", "cot", "sec", "csc", "log", "ln")
_LETTERS = ("pi", "theta", "alpha", "beta")
MATH_WORDS = {*_FUNCTIONS, *_LETTERS, "sqrt", "exp", "inf", "infinity", "abs"}

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: value for value, word in enumerate(_ONES.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SPELLED = re.compile(
    rf"\b(?:({_TENS.replace(' ', '|')})[- ])?({'|'.join(_NUMBERS)})\b", re.IGNORECASE
)
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9}
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "⁄": "/", "º": "°", "˚": "°"}
    | {
        "π": r" \pi ",
        "θ": r" \theta ",
        "∞": r" \infty ",
        "√": "sqrt",
        "±": r" \pm ",
        "∪": r" \cup ",
    }
    | {"≤": r" \le ", "≥": r" \ge ", "≠": r" \ne ", "≈": "="}
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_TEXT = re.compile(r"\\(?:text|textbf|textrm|mathrm|mathbf|mbox)\s*\{([^{}]*)\}")
_SPACING = re.compile(r"(?<!\\)\\(?:[,;:! ]|q?quad|displaystyle)|~")
_DELIMITERS = re.compile(r"(?<!\\)\\[()\[\]]|`|(?<![\w)])\*\*|\*\*(?![\w(])")


def plain(text: str) -> str:
    """Without delimiters, fonts and spacing. A `$` that is a price's stays."""
    text = re.sub(r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})", ",", text)
    if len(re.findall(r"(?<!\\)\$", text)) % 2 == 0 and not re.search(r"\$\d[^$]* \$\d", text):
        text = re.sub(r"(?<!\\)\$", "", text)
    for _ in range(2):
        text = _TEXT.sub(r" \1", text)
    text = _DELIMITERS.sub("", _SPACING.sub(" ", text)).replace("\\$", "$").replace("\\%", "%")
    text = re.sub(r"\^\s*(?:\{\s*\\circ\s*\}|\\circ)|\\degree", "°", text)
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda found: f"^{{{found[0].translate(_SUPERSCRIPTS)}}}", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda found: f" {unicodedata.normalize('NFKC', found[0])}", text)
    text = unicodedata.normalize("NFKC", text.translate(_SYMBOLS)).translate(_SYMBOLS)
    return " ".join(text.split()).rstrip(". ")


def spelled_as_digits(text: str) -> str:
    """Up to ninety-nine, with a fraction's name or a power of ten."""
    text = _SPELLED.sub(
        lambda found: str(sum(_NUMBERS[word.lower()] for word in found.groups() if word)), text
    )
    text = re.sub(r"\b(?:minus|negative) (?=\d)", "-", text, flags=re.IGNORECASE)
    text = re.sub(r"(?<=\d) and (?:a|1) half\b", " 1/2", text)
    text = re.sub(
        rf"(?:(\d+)[- ]|\ba |^)({'|'.join(_PARTS)})s?$",
        lambda found: (
            f"{found[1] or 1}/{_PARTS[found[2]]}" if found[1] or found[2] == "half" else found[0]
        ),
        text,
    )
    return re.sub(
        rf"(?<=\d) ({'|'.join(_SCALES)})\b", lambda found: f"*10^{{{_SCALES[found[1]]}}}", text
    )


def to_latex(text: str) -> str:
    """From `plain` text."""
    text = text.replace("**", "^").replace("<=", r" \le ").replace(">=", r" \ge ")
    text = re.sub(r"(?<![\d,.(\[{])\d{1,3}(?:[, ]\d{3})+(?![\d,/])", _without_separators, text)
    text = re.sub(r"(?<![\d.])\.(?=\d)", "0.", text)
    text = re.sub(r"^([\d.]+) ?[eE]([-+]?\d+)$", r"\1*10^{\2}", text)
    text = re.sub(r"(?<=\d) x (?=\d)|(?<=\d)x(?=10\^)", "*", text)
    text = re.sub(r"(?<![\d./^])(\d+) (\d+)/(\d+)", r"(\1+\2/\3)", text)
    text = re.sub(r"\s*(?:;|,?\s\b(?:or|and)\b)\s*", ", ", text)
    text = re.sub(r"(?<![\\a-z])inf(?:inity)?\b", r"\\infty", text)
    text = re.sub(rf"(?<![\\a-zA-Z])({'|'.join(_FUNCTIONS + _LETTERS)})", r"\\\1 ", text)
    text = re.sub(r"\\?sqrt\s*", r"\\sqrt", text)
    text = re.sub(r"(\\sqrt|\^)\s*(-?\d+(?:\.\d+)?|[a-zA-Z])", r"\1{\2}", text)
    while found := re.search(r"(?:\\sqrt|\^)\s*\(", text):
        start, end = found.end() - 1, closing_bracket(text, found.end() - 1)
        text = f"{text[:start]}{{{text[start + 1 : end]}}}{text[end + 1 :]}"
    return text


def _without_separators(number: re.Match[str]) -> str:
    return number[0] if number[0].startswith("0") else re.sub("[, ]", "", number[0])


def closing_bracket(text: str, start: int) -> int:
    """Where the bracket at `start` closes, or the text's end."""
    opening, depth = text[start], 0
    closing = {"(": ")", "{": "}"}[opening]
    for index in range(start, len(text)):
        depth += (text[index] == opening) - (text[index] == closing)
        if not depth:
            return index
    return len(text)
