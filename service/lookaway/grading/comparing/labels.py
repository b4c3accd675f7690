"""Compares the words beside two amounts: "$15 profit" is not "$15 loss"."""

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure, worst
from lookaway.grading.text.vocabulary import (
    WORD,
    Family,
    families,
    forms_in,
    is_english,
    is_listed,
    lemma,
    meanings,
)
from lookaway.grading.values.kinds import Amount, Guide
from lookaway.grading.values.questions import asking_sentence

_SENSES = families("directions") + families("bearings")
_SENSE_WORDS = {word for family in _SENSES for side in family for word in side}


def _all_words(amount: Amount) -> frozenset[str]:
    # "Fell to 20%" is no fall of 20%.
    subject = () if amount.subject[-1:] == ("to",) else amount.subject
    return forms_in(" ".join(subject + amount.labels))


def has_direction(amount: Amount) -> bool:
    return any(meanings(family, _all_words(amount)) for family in families("directions"))


def compare_labels(key: Amount, given: Amount, guide: Guide) -> Finding:
    if not (key.labels or key.subject or given.labels or given.subject):
        return SAME
    senses = [_compare_senses(family, key, given, guide.question) for family in _SENSES]
    return worst([*senses, _compare_topics(key, given, guide), _compare_nouns(key, given, guide)])


def _compare_senses(family: Family, key: Amount, given: Amount, question: str) -> Finding:
    ours, theirs = meanings(family, _all_words(key)), meanings(family, _all_words(given))
    if not (ours or theirs):
        return SAME
    asked = meanings(family, forms_in(question))
    if ours and theirs and not ours & theirs:
        return differs("Its words give the opposite sense to the key's.")
    if ours == theirs and _in_order(family, key) != _in_order(family, given) and len(ours) > 1:
        return unsure("It has the key's directions in another order.")
    if ours and ours not in (theirs, asked) and key.labels != ("left",):
        return unsure("The key gives a direction in words, and the answer does not.")
    is_negative = family in families("directions") and _is_about_the_amount(given, family[1])
    if not ours and is_negative and asked != {1}:
        return unsure("Its words may make it a negative amount.")
    return SAME


def _in_order(family: Family, amount: Amount) -> list[set[int]]:
    return [found for word in amount.labels if (found := meanings(family, forms_in(word)))]


def _is_about_the_amount(amount: Amount, words: frozenset[str]) -> bool:
    """ "A loss of 5" and "5 below" are. "The smaller number is 5" is not."""
    before = [word for word in amount.subject[-3:] if not word.endswith("er")]
    return bool(forms_in(" ".join([*before, *amount.labels])) & words)


def opposes_the_question(words: frozenset[str], question: str) -> bool:
    """As "the smaller one" does to "Which is bigger?", and "the diameter" to "Find the radius"."""
    asked = forms_in(asking_sentence(question))
    pairs = (
        (meanings(f, asked), meanings(f, words))
        for f in families("directions") + families("quantities")
    )
    return any(ours and theirs and not ours & theirs for ours, theirs in pairs)


def _compare_topics(key: Amount, given: Amount, guide: Guide) -> Finding:
    """Whether the answer is about what was asked."""
    wanted, found = _all_words(key), _all_words(given)
    topic = " ".join(key.subject) or guide.question
    if opposes_the_question(found - wanted - (_SENSE_WORDS if given.labels else set()), topic):
        return unsure("It names another quantity than the one that is asked for.")
    if guide.question and _adds_a_topic(given, wanted | guide.words):
        return unsure("It says something about its value that the question does not ask.")
    # The Amy of "Amy and Ben share £30. How much does Ben get?"
    asking = asking_sentence(guide.question)
    asked = forms_in(asking)
    for is_alike in (str.istitle, _is_plural):
        stated = {word.lower() for word in WORD.findall(guide.question) if is_alike(word)}
        stated = {
            word for word in stated if not is_listed(word, "small_words", "links", "openings")
        }
        in_asking = {word.lower() for word in WORD.findall(asking)[1:]} & stated
        if (found & stated) - asked - wanted and in_asking and not in_asking & found:
            return unsure("It is about someone or something else than the question.")
    return SAME


def _adds_a_topic(given: Amount, known: frozenset[str]) -> bool:
    """As "Tom got 12", "the discount is 12" and "12 each" may."""
    neutral = ("small_words", "links", "fillers", "measures", "openings", "descriptions")
    words = [
        word for word in given.subject if len(word) > 2 and word.isalpha() and is_english(word)
    ]
    named = [word for word in words if not is_listed(word, "operations", *neutral)]
    if 0 < len(named) < 3 and not forms_in(" ".join(named)) & known:
        return True
    comparatives = families("directions")[2]
    is_compared = meanings(comparatives, forms_in(" ".join(given.labels))) - meanings(
        comparatives, known
    )
    is_per_item = "each" in given.labels + given.subject and not known & {
        "each",
        "per",
        "every",
        "share",
        "one",
    }
    return bool(is_compared) or is_per_item


def _is_plural(word: str) -> bool:
    return word.endswith("s") and lemma(word) != word.lower()


def _compare_nouns(key: Amount, given: Amount, guide: Guide) -> Finding:
    ours, theirs = _nouns(key), _nouns(given)
    is_missing = ours - _all_words(given)
    if ours and theirs - _all_words(key) - (set() if is_missing else guide.words):
        return unsure("It counts something that the key names differently.")
    if is_missing and given.unit is not None and key.unit is None:
        return unsure("It has a unit that the key does not have.")
    if theirs - guide.words and given.unit is None and key.unit is not None:
        return unsure("It has a word where the key has a unit.")
    return SAME


def _nouns(amount: Amount) -> set[str]:
    return {lemma(w) for w in amount.labels if not is_listed(w, "small_words")} - _SENSE_WORDS
