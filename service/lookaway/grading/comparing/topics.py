"""Whether an answer is about what was asked: "Amy gets £20" does not say what Ben gets."""

from lookaway.grading.comparing.findings import SAME, Finding, unsure
from lookaway.grading.text.vocabulary import (
    WORD,
    families,
    forms_in,
    is_english,
    is_listed,
    is_plural,
    listed,
    meanings,
)
from lookaway.grading.values.kinds import Amount, Guide
from lookaway.grading.values.questions import asking_sentence

_NEUTRAL = ("small_words", "links", "fillers", "measures", "openings", "descriptions", "operations")
_MORE_OR_LESS = next(family for family in families("directions") if "more" in family[0])


def compare_topics(key: Amount, given: Amount, guide: Guide) -> Finding:
    # Beside a label, a direction is the amount's own: a loss does not deny a question on profit.
    kinds = ("quantities",) if given.labels else ("quantities", "directions")
    own_words = given.words - key.words
    if opposes_the_question(own_words, " ".join(key.subject) or guide.question, kinds):
        return unsure("It names another quantity than the one that is asked for.")
    if guide.question and _adds_a_topic(given, key.words | guide.words):
        return unsure("It says something about its value that the question does not ask.")
    if _names_another(given.words, own_words, guide.question):
        return unsure("It is about someone or something other than the question.")
    return SAME


def opposes_the_question(words: frozenset[str], question: str, kinds: tuple[str, ...]) -> bool:
    """As "the smaller one" does to "Which is bigger?", and "the diameter" to "Find the radius"."""
    asked = forms_in(asking_sentence(question))
    pairs = ((meanings(f, asked), meanings(f, words)) for kind in kinds for f in families(kind))
    return any(ours and theirs and not ours & theirs for ours, theirs in pairs)


def _adds_a_topic(given: Amount, known: frozenset[str]) -> bool:
    """As "Tom got 12", "the discount is 12", "12 more" and "12 each" may."""
    words = [word for word in given.subject if len(word) > 2 and word.isalpha()]
    named = [word for word in words if is_english(word) and not is_listed(word, *_NEUTRAL)]
    if 0 < len(named) < 3 and not forms_in(" ".join(named)) & known:
        return True
    if "each" in given.words and not known & listed("shares"):
        return True
    compared = meanings(_MORE_OR_LESS, forms_in(" ".join(given.labels)))
    return bool(compared - meanings(_MORE_OR_LESS, known))


def _names_another(words: frozenset[str], own_words: frozenset[str], question: str) -> bool:
    """A person or thing from the story, in place of the one that its question names."""
    asking = asking_sentence(question)
    for is_of_the_kind in (str.istitle, is_plural):
        named = {word.lower() for word in WORD.findall(question) if is_of_the_kind(word)}
        named = {word for word in named if not is_listed(word, "small_words", "links", "openings")}
        asked = named & {word.lower() for word in WORD.findall(asking)[1:]}
        if asked and not asked & words and (own_words & named) - forms_in(asking):
            return True
    return False
