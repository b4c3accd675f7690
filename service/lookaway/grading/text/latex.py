"""Rewrites LaTeX as math is typed. A command that it does not know stays, and is never dropped."""

import regex

_GROUP = r"(?P<group>\{(?:[^{}]++|(?&group))*+\})"
_ARGUMENT = rf"\s*({_GROUP}|\\[a-zA-Z]+|[^\s{{}}\\])"
_NEXT_ARGUMENT = r"\s*((?&group)|\\[a-zA-Z]+|[^\s{}\\])"
_SYMBOLS = {
    symbol: names.split()
    for symbol, names in {
        "*": "times cdot ast",
        "÷": "div",
        "±": "pm",
        "≤": "le leq leqslant",
        "≥": "ge geq geqslant",
        "<": "lt langle",
        ">": "gt rangle",
        "≠": "ne neq",
        "≈": "approx simeq",
        "π": "pi",
        "∞": "infty",
        "°": "degree circ",
        "∪": "cup",
        "∩": "cap",
        "∈": "in",
        "∅": "emptyset varnothing",
        "∠": "angle measuredangle",
        "triangle ": "triangle",
        "⇒": "Rightarrow implies rightarrow to iff Leftrightarrow Longrightarrow",
        "∴": "therefore",
        "|": "mid vert lvert rvert",
        "...": "ldots dots cdots",
        "£": "pounds",
        "€": "euro",
        "✓": "checkmark",
        " or ": "lor vee",
        " and ": "land wedge",
        " ": "quad qquad",
        "": "left right big Big bigl bigr displaystyle textstyle rm bf",
        "α": "alpha",
        "β": "beta",
        "γ": "gamma",
        "θ": "theta",
        "λ": "lambda",
        "μ": "mu",
        "φ": "phi varphi",
        "ω": "omega",
        "Ω": "Omega",
    }.items()
}
_BY_COMMAND = {name: symbol for symbol, names in _SYMBOLS.items() for name in names}
_FUNCTIONS = r"(?:arc)?(?:sin|cos|tan)h?|sec|csc|cot|log|ln|exp"
_STYLES = r"text(?:bf|it|rm|normal)?|math(?:rm|bf|it|sf)|mbox|operatorname|boldsymbol|underline"
_MATRIX = regex.compile(
    r"(?:\\left[(\[]\s*)?\\begin\{([pb]?matrix|array(?=(?s:.{0,999}?)\\right[)\]]))\}(?:\{[lcr]+\})?"
    r"((?s:.{0,2000}?))\\end\{\1\}(?:\s*\\right[)\]])?"
)
_DOLLARS = regex.compile(
    r"(?<!\\)\$(?:(?!\s)([^$\n]{0,2000}?[^\s$\\])|([^$\n]{0,2000}?\\[a-zA-Z][^$\n]{0,2000}))\$(?!\d)"
)


def without_latex(text: str) -> str:
    """A box becomes ⟦ ⟧."""
    text = regex.sub(r"(?s)\$\$(.{1,9999}?)\$\$|(?<!\\)\\\[(.{1,9999}?)\\\]", _on_one_line, text)
    text = _DOLLARS.sub(lambda found: found[1] or found[2], text)
    text = regex.sub(r"(?<![\d\\] ?)\$(?! ?[-\d.])", "", text)
    text = _MATRIX.sub(_matrix, text)
    text = regex.sub(r"\\(?:begin|end)\{\w+\*?\}(?:\{[lcr|]+\})?|&(?= ?=)|(?<==) ?&", "", text)
    text = regex.sub(r"\\\\(?![a-z]{2})", "\n", text).replace("{,}", ",")
    text = regex.sub(r",\\! ?", ",", text).replace("\\\\", "\\")
    text = regex.sub(r"(?<=\d)\\[,!](?=\d{3})|\\!|\\[()]|\\right\.", "", text)
    text = regex.sub(r"\\[,;: ]|(?<=[{\d}])~|~(?=\\)", " ", text)
    text = regex.sub(r"\^\s*(?:\\circ|\{\s*\\circ\s*\})", "°", text)
    text = regex.sub(r"(?<=\d)\s*\\[dt]?frac\s*(?:\{(\d+)\}|(\d))(?:\{(\d+)\}|(\d))", _mixed, text)
    text = regex.sub(r"(?<=\.\d*)\\(?:overline|bar|dot)\s*(?:\{(\d+)\}|(\d))", r"(\1\2)", text)
    for _ in range(8):  # Each pass unwraps one level of nesting.
        if (unwrapped := _unwrapped(text)) == text:
            break
        text = unwrapped
    text = regex.sub(rf"(?<=[a-zA-Z])(?=\\(?:{_FUNCTIONS}))", " ", text)
    text = regex.sub(rf"\\({_FUNCTIONS})(?![a-zA-Z])", r"\1", text)
    text = regex.sub(r"\\([a-zA-Z]+)", lambda found: _BY_COMMAND.get(found[1], found[0]), text)
    return regex.sub(r"\\([{}%$#&_])", r"\1", text)


def _unwrapped(text: str) -> str:
    for command, rewrite in (
        (rf"\\(?:boxed|fbox){_ARGUMENT}", lambda m: f"⟦{_bare(m[1]).replace('\n', ' ')}⟧"),
        (rf"\\(?:cancel|sout)\s*{_GROUP}", lambda m: ""),
        (rf"\\(?:{_STYLES}|overline(?=\{{[A-Z]{{2}})|vec)\s*{_GROUP}", lambda m: m[1][1:-1]),
        (rf"\\[dtc]?frac{_ARGUMENT}{_NEXT_ARGUMENT}", _fraction),
        (rf"\\d?binom{_ARGUMENT}{_NEXT_ARGUMENT}", lambda m: f"binom({_bare(m[1])}|{_bare(m[3])})"),
        (rf"\\sqrt\[(\w+)\]{_ARGUMENT}", lambda m: f"√_{m[1]}({_bare(m[2])})"),
        (rf"(?:\\sqrt|√(?=\{{))(?!\[|\s*\(){_ARGUMENT}", lambda m: f"√({_bare(m[1])})"),
        (r"\\sqrt(?=\s*\()", lambda m: "√"),
        (rf"\^\s*{_GROUP}", lambda m: f"^({_bare(m[1])})"),
        (r"_\{(\w+)\}", lambda m: f"_{m[1]} "),
    ):
        text = regex.sub(command, rewrite, text)
    return text


def _bare(argument: str) -> str:
    return argument[1:-1].strip() if argument.startswith("{") else argument


def _fraction(found: regex.Match[str]) -> str:
    """With brackets only where they are needed, since a teacher is shown the result."""
    top, bottom = (
        side if regex.fullmatch(r"[\d.]+|[a-zA-Z]|\\pi", side) else f"({side})"
        for side in (_bare(found[1]), _bare(found[3]))
    )
    before, after = found.string[max(found.start() - 9, 0) : found.start()], found.string
    touches = regex.search(r"[\w)}]$|[/^÷] ?$|\\[a-z]+ $", before) or regex.match(
        r"[\w(√^!]| ?[/\\^(]| [a-z]\b", after, pos=found.end()
    )
    return f"({top}/{bottom})" if touches else f"{top}/{bottom}"


def _mixed(found: regex.Match[str]) -> str:
    return f" {found[1] or found[2]}/{found[3] or found[4]}"


def _matrix(found: regex.Match[str]) -> str:
    rows = [row.split("&") for row in found[2].split("\\\\") if row.strip()]
    return f"[{', '.join(f'[{", ".join(map(str.strip, row))}]' for row in rows)}]"


def _on_one_line(found: regex.Match[str]) -> str:
    return (found[1] or found[2]).replace("\n", " ").strip()
