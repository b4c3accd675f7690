"""What a question plainly says about its answer."""

import re

from lookaway.grading import Form
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.values.units import Unit, read_unit

_CUES = {
    "a calculation": r"write|rewrite|express|convert|change|simplify|evaluate|calculate|work out"
    r"|expand|factor\w*|solve|round|rearrange|make|reduce|equivalent|how many"
    r"|rationali[sz]e|complete",
    "a form": r"(?:re)?write(?! down| the answer)|express|convert|change (?=\S*\d)|rearrange|factor"
    r"|multiply|rationali[sz]e|simpl\w+|equivalent|exact|form|notation|complet\w+ the square"
    r"|as an? (?:single|power|sum|product)|partial fractions|reduce|in terms of (?:π|pi)|spell",
    "an order": r"order|(?:a|de)scending|(?:in|de)creasing|rank|next|sequence|terms|respectively"
    r"|arrange|sort|pattern|missing"
    r"|(?:small|least|low|large|great|big|high)\w* (?:to|first)",
    "a set": r"solve|solutions?|roots?|zeros|factors|multiples|divisors|which",
    "a simplification": r"simplif\w+|simplest|reduce|cancel",
    "a subject": r"the subject|in terms of [a-z]|solve .* for [a-z]|slope.intercept|y ?= ?mx",
    "an interval": r"inequalit\w+|intervals?|domain|range|solve[^<>≤≥]*[<>≤≥].*",
    "a point": r"points?|coordinates?|vectors?|vertex|midpoint",
    "a percentage": r"(?<!\d )per ?cent\w*|(?:a|what|in|the) %.*",
    "a part of a division": r"remainder|quotient|left|how many",
    "an equation": r"equation (?:of|for)|sentence|fact",
}
_AS = r"\b(?:as|to|into|in)(?: an?| its)?(?: \w+)? "
_FORMS = {
    Form.LOWEST_TERMS: r"lowest terms|(?:fraction|\d/\d+) in (?:its )?simplest"
    r"|simplif\w+ (?:the fraction )?\d+/\d+",
    Form.FRACTION: rf"{_AS}fractions?\b|\b(?:what|find the) fraction\b",
    Form.IMPROPER_FRACTION: rf"{_AS}(?:improper|top.heavy) fraction",
    Form.MIXED_NUMBER: rf"{_AS}mixed (?:number|fraction)",
    Form.DECIMAL: rf"{_AS}(?:decimals?\b(?! place)|ordinary number|standard notation)"
    r"|\bdecimal (?:form|equivalent)|\bwhat decimal\b",
    Form.PERCENT: rf"{_AS}(?:per ?cent|%)|\bwhat per ?cent",
    Form.STANDARD_FORM: r"standard (?:index )?form|scientific notation",
    Form.FACTORISED: r"\bfactori[sz]|\bfactor(?:ed form|[:.]| (?!of))|product of (?:its )?prime",
    Form.EXPANDED: r"\bexpand\b|multiply out|(?:remove the|without) brackets",
}


def wants(cue: str, question: str) -> bool:
    """`cue` is a key of `_CUES`, such as "an order"."""
    return bool(re.search(rf"\b(?:{_CUES[cue]})(?!(?<=\w)\w)", question, re.IGNORECASE))


def asking_sentence(question: str) -> str:
    sentences = re.split(r"(?<=[.?]) |\n", question.strip())
    return next((each for each in sentences if each.endswith("?")), sentences[-1])


def question_part(question: str, label: str) -> str:
    """Of "Write 3/4 as a) a decimal b) a percentage", the opening and one part."""
    opening, *pieces = re.split(r"(?<!\S)\(?([a-z]|[ivx]+|\d\d?)\) ", question)
    parts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    return opening + parts[label] if label in parts and len(parts) > 1 else question


def asked_forms(question: str) -> list[Form]:
    return [form for form, words in _FORMS.items() if re.search(words, question, re.IGNORECASE)]


def asked_unit(question: str) -> tuple[str, Unit] | None:
    """As it is written, and as a unit. The last that is asked for counts."""
    asking = (
        r"(?i)(?:\b(?:in|into|to|(how many))|= ?[_□?]+) (?=[^\W\d]|[$£€])(?!an? |the |[^\Wmg]\b)"
    )
    for found in reversed(list(re.finditer(asking, question))):
        after = question[found.end() : found.end() + 40]
        unit, rest = read_unit(after)
        name = after.removesuffix(rest).strip(" .")
        ends_the_phrase = not re.match(r"\w", rest) or f"{name}." in after
        if unit is not None and (found[1] or ends_the_phrase):
            return name, unit
    return None


def asked_variable(question: str) -> str | None:
    asking = (
        r"(?i)(?:find|solve for|value of|size of|what is)(?: angle)? ([a-z]) ?(?:[.?,:]|$|if|when)"
    )
    found = re.findall(asking, question)
    return found[0].lower() if len(found) == 1 else None


def asks_for(formula: str, question: str) -> bool:
    """As "Find x + y" does for x + y, and "x + y = 5" does not."""
    asking = rf"(?:find|is|of|evaluate|calculate|compute|out)\s+{_spaced(formula)}\s*"
    return bool(re.search(asking + "(?:[.?,]|$|when|if)", question, re.IGNORECASE))


def stated_units(question: str) -> list[Unit]:
    """Those that stand with the question's numbers."""
    starts = re.finditer(r"\d ?(?=[^\W\d])|(?=[$£€]\d)", question)
    units = (read_unit(question[start.end() : start.end() + 30])[0] for start in starts)
    return [unit for unit in units if unit is not None]


def asked_places(question: str) -> int | None:
    found = re.search(r"(?i)\b(\w+) ?(?:d\.?p\b|decimal places?)", question)
    if found and (count := in_digits(found[1])).isdigit():
        return int(count)
    nearest = re.search(r"(?i)nearest (whole|integer|tenth|hundredth|thousandth)", question)
    places = {"whole": 0, "integer": 0, "tenth": 1, "hundredth": 2, "thousandth": 3}
    return places[nearest[1].lower()] if nearest else None


def is_quoted(text: str, question: str) -> bool:
    """Whether the question holds this text, and not as a piece of a longer formula."""
    written = _spaced(text.rstrip("."))
    edges = rf"(?<![\w.^/*+(-])(?<![-+*/^] ){written}(?![\w^(%]|\.\d| ?[-+*/^])"
    return bool(written and question and re.search(edges, question, re.IGNORECASE))


def _spaced(text: str) -> str:
    return r"\s*".join("[/÷]" if c in "/÷" else re.escape(c) for c in text.replace(" ", ""))
