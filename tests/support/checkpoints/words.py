"""A vocabulary of real size. What a grammar costs grows with it, so bytes alone would hide that."""

from random import Random
from string import ascii_lowercase, punctuation

_LETTER_WEIGHTS = [8, 2, 3, 4, 13, 2, 2, 6, 7, 1, 1, 4, 2, 7, 8, 2, 1, 6, 6, 9, 3, 1, 2, 1, 2, 1]
_HAN = [chr(code) for code in range(0x4E00, 0x5E00)]


def word_like_tokens(count=150_000):
    """In about the shares that Qwen's has: Latin words, Chinese ones, and runs of punctuation."""
    random, tokens = Random(0), dict.fromkeys(" " * length for length in range(2, 65))
    while len(tokens) < count:
        kind = random.random()
        if kind < 0.75:
            word = "".join(random.choices(ascii_lowercase, _LETTER_WEIGHTS, k=random.randint(2, 9)))
            token = random.choice(["", " ", " "]) + (word.title() if kind < 0.2 else word)
        elif kind < 0.95:
            token = "".join(random.choices(_HAN, k=random.randint(1, 3)))
        else:
            token = "".join(random.choices(f"{punctuation} \n", k=random.randint(2, 4)))
        tokens[token] = None
    return list(tokens)
