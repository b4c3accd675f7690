"""The names that a table's columns go by."""

import difflib
import re
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from lookaway.core.errors import LookawayError
from lookaway.problems.layouts import Layout, layout_of

PROBLEM_COLUMNS = {"question", "image", "work_image"}
WORK_COLUMNS = {"work", "response"}
NAME_COLUMNS = ("first_name", "middle_name", "student", "last_name")
LETTERS = "ABCDEFGHIJ"
_STUDENT = "student students pupil pupils learner learners child childs candidate candidates"
_THEIR = f"{_STUDENT} their your my given submitted typed written"


def _joined(firsts: str, seconds: str) -> str:
    """In either order, as in `Student answer` and `Answer (student)`."""
    return " ".join(f"{a}{b} {b}{a}" for a, b in product(firsts.split(), seconds.split()))


def _by_spelling(**spellings: str) -> dict[str, str]:
    return {spelling: name for name, text in spellings.items() for spelling in text.split()}


_USUAL = _by_spelling(
    id="id itemid problemid pid index sampleindex",
    student="student studentname name pupil",
    task="task",
    question="question problem prompt",
    image="image images imagepath imagefile photo picture file filename",
    choices="choices options option",
    key="key answerkey correctanswer rightanswer expectedanswer",
    answer="answer",
    unit="unit",
    precision="precision",
    tolerance="tolerance",
    form="answerform",
    ordered="ordered",
    work="work working studentwork studentswork",
    response="studentanswer studentsanswer",
    work_image="workimage workimages workphoto studentimage studentphoto",
)
_USUAL |= {p + c.lower(): c for c in LETTERS for p in ("option", "choice")}
_USUAL |= {c.lower(): c for c in LETTERS[:8]}
_OTHER = _by_spelling(
    student=f"{_STUDENT} {_joined(_STUDENT, 'name fullname')} fullname yourname respondent nom",
    first_name=f"firstname givenname forename first vorname prénom nombre "
    f"{_joined(_STUDENT, 'firstname')}",
    middle_name="middlename",
    last_name="lastname surname familyname last secondname nachname apellido "
    f"{_joined(_STUDENT, 'lastname surname')}",
    question="questiontext problemtext problemstatement exercise stem q frage aufgabe pregunta",
    image=f"figure diagram {_joined('question problem', 'image photo picture')} imageurl",
    choices="choice answerchoices answeroptions",
    key=f"{_joined('correct right expected', 'answer response option choice result value')} "
    "expected keyanswer teacheranswer teachersanswer solutionkey",
    accept="accept alsoaccept alsoaccepted alsocorrect alternativekey "
    + _joined("accepted acceptable alternative alternate", "answer"),
    answer="finalanswer ans antwort réponse respuesta",
    precision="decimalplaces",
    form="form requiredform",
    ordered="ordermatters",
    work=f"workingout {_joined(_THEIR, 'work working solution')}",
    response="response reply responsetext "
    + _joined(_THEIR, "answer finalanswer response reply attempt submission"),
    work_image=f"photoofwork {_joined('work working answer response', 'image photo picture')}",
)
_OTHER |= {f"answer{c.lower()}": c for c in LETTERS}
_LAST_RESORT = _by_spelling(
    student=f"{_joined(_STUDENT, 'id number no email')} email emailaddress username"
)
_TIERS = (_USUAL, _OTHER, _LAST_RESORT)
_LONG = {spelling: name for spelling, name in (_OTHER | _USUAL).items() if len(spelling) > 5}


class Header(NamedTuple):
    names: tuple[str | None, ...]
    """What each column is used as."""
    layout: Layout


def field_name(heading: str) -> str | None:
    return _meaning(heading[:200])[1]


@lru_cache(maxsize=256)
def read_header(headings: tuple[str, ...], file: str) -> Header:
    """Of two columns that could hold the same thing, the one with the more usual name does."""
    plain = [plain_heading(heading) for heading in headings]
    layout = layout_of(plain)
    meanings = [
        (0, layout.columns[spelling]) if spelling in layout.columns else _meaning(heading[:200])
        for heading, spelling in zip(headings, plain, strict=True)
    ]
    best = {name: rank for rank, name in sorted(meanings, key=lambda each: -each[0])}
    names = [name if rank == best[name] or name == "accept" else None for rank, name in meanings]
    for index, name in enumerate(names):
        if name and name != "accept" and name in names[index + 1 :]:
            if name != "id" and name not in NAME_COLUMNS:
                other = headings[names.index(name, index + 1)]
                raise LookawayError(
                    f"{file} has two columns for the {name}, {headings[index]!r:.80} and "
                    f"{other!r:.80}; rename or remove one"
                )
            names[index] = None
    return Header(tuple(names), layout)


def as_text(value: object) -> str:
    text = str(value).strip().replace("\r\n", "\n").replace("\xa0", " ")
    # JSON can hold half an emoji, which cannot be written to a file.
    return text if text.isascii() else text.encode(errors="replace").decode()


def plain_heading(heading: str) -> str:
    return re.sub(r"\(.*?\)|[\W_]", "", heading[:200].lower().replace("#", "no"))


@lru_cache(maxsize=4096)
def _meaning(heading: str) -> tuple[int, str | None]:
    """The name, after its rank: the lower, the surer."""
    plain = plain_heading(heading.lstrip("#"))
    whole = plain_heading(re.sub("[()]", "", heading))
    if whole != plain and (name := _USUAL.get(whole) or _OTHER.get(whole)):
        return 0, name
    for rank, tier in enumerate(_TIERS):
        if plain in tier:
            return rank, tier[plain]
    # A plural, or one of several columns of accepted keys.
    singular = plain.removesuffix("s")
    if len(singular) > 1 and (name := _USUAL.get(singular) or _OTHER.get(singular)):
        return 1, name
    if _OTHER.get(plain.rstrip("0123456789")) == "accept":
        return 1, "accept"
    if 5 < len(plain) < 20 and plain.isalpha():  # A slip of one letter.
        alike = [s for s in _LONG if s[0] == plain[0] and abs(len(s) - len(plain)) <= 1]
        for spelling in difflib.get_close_matches(plain, alike, 1, 0.83):
            if _is_slip(plain, spelling):
                return len(_TIERS), _LONG[spelling]
    return 0, None


def _is_slip(typed: str, meant: str) -> bool:
    """A letter is missing or doubled, or two are swapped. A changed letter makes other words."""
    shorter, longer = sorted((typed, meant), key=len)
    if len(typed) == len(meant):
        return sorted(typed) == sorted(meant)
    return typed[-1] == meant[-1] and any(
        longer[:n] + longer[n + 1 :] == shorter for n in range(len(longer))
    )
