"""A value in any notation is correct. Changed in any way, it never is."""

from decimal import Decimal
from fractions import Fraction

from babel.numbers import format_decimal
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lookaway.grading.judge import grade
from lookaway.grading.schema import Rubric

FRAMES = st.sampled_from(
    [
        "{}",
        "{}.",
        "I think it's {}",
        "The answer is {}. That was fun!",
        "**Final answer:** {}",
        "So we get \\boxed{{{}}}.",
        "<answer>{}</answer>",
        "#### {}",
        "~~1~~ {}",
        "It is 999983. Oops no, it's {}",
    ]
)
SPOILERS = st.sampled_from(
    [
        "not {}",
        "{} or 999983",
        "more than {}",
        "half of {}",
        "{} is wrong",
        "{} plus 1",
        "ohne {}",
        "{} zwölftel",
        "The answer is {}. Sorry, I mean 999983",
        "see page {}",
    ]
)
UNITS = [("mm", 1), ("centimetres", 10), ("M", 1000), ("km", 10**6)]
quick = settings(max_examples=60)


def verdict(key, answer):
    return grade(Rubric(key=key), answer).verdict


def holds(key, same, changed, frame):
    assert verdict(key, frame.format(same)) == "correct"
    assert verdict(key, frame.format(changed)) == "incorrect"


def in_script(zero):
    return str.maketrans({str(n): chr(ord(zero) + n) for n in range(10)})


@quick
@given(
    st.integers(-(10**7), 10**7),
    st.sampled_from(["en", "fr", "de_CH", "hi"]),
    st.sampled_from("0０٠०"),
    FRAMES,
)
def test_decimals_in_any_country_and_script(cents, locale, zero, frame):
    def written(cents):
        return format_decimal(Decimal(cents) / 100, locale=locale).translate(in_script(zero))

    holds(str(Decimal(cents) / 100), written(cents), written(cents + 100), frame)


@quick
@given(
    st.fractions(0, 99, max_denominator=50),
    st.integers(1, 9),
    st.sampled_from(["{0}/{1}", "\\frac{{{0}}}{{{1}}}", "{0} over {1}", "{2} {3}/{1}"]),
    FRAMES,
)
def test_fractions(value, times, notation, frame):
    def written(value):
        top, bottom = value.numerator * times, value.denominator * times
        return notation.format(top, bottom, *divmod(top, bottom))

    assume(value.denominator > 1)
    holds(str(value), written(value), written(value + Fraction(1, 10**9)), frame)


@quick
@given(st.integers(1, 9999), st.permutations(UNITS), FRAMES)
def test_lengths_in_any_unit(millimetres, units, frame):
    def written(unit, shown=None):
        return f"{Decimal(millimetres) / unit[1]:f} {(shown or unit)[0]}"

    holds(written(units[0]), written(units[1]), written(units[1], units[2]), frame)


@quick
@given(st.integers(0, 23), st.integers(0, 59), st.sampled_from([":", "."]), FRAMES)
def test_times_on_either_clock(hour, minute, mark, frame):
    def written(hour):
        return f"{hour % 12 or 12}{mark}{minute:02} {'pm' if hour % 24 > 11 else 'am'}"

    assume(hour not in (10, 11, 12))  # Then the key could be on either clock.
    holds(f"{hour:02}:{minute:02}", written(hour), written(hour + 12), frame)


@quick
@given(
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from(["(x+{0})(x-{1})", "(X − {1})·({0} + X)", "\\left(x+{0}\\right)(x-{1})"]),
    FRAMES,
)
def test_products(a, b, notation, frame):
    key = f"x^2 + {a - b}*x - {a * b}".replace("+ -", "- ")
    holds(key, notation.format(a, b), notation.format(a + 1, b), frame)


@quick
@given(
    st.integers(-50, 50),
    st.integers(1, 50),
    st.sampled_from(["{0} < x <= {1}", "x ≤ {1} and x > {0}", "({0}, {1}]", "{1} \\geq x > {0}"]),
    FRAMES,
)
def test_intervals(low, width, notation, frame):
    high = low + width
    holds(f"{low} < x ≤ {high}", notation.format(low, high), notation.format(low - 9, high), frame)


@quick
@given(
    st.lists(st.integers(61, 99), min_size=2, max_size=2, unique=True),
    st.sampled_from(
        [
            ("{}:{}", "{} to {}"),
            ("{} R{}", "{} remainder {}"),
            ("({}, {})", "x = {}, y = {}"),
            ("[[{}], [{}]]", "\\begin{{pmatrix}}{}\\\\{}\\end{{pmatrix}}"),
            ("a) {} b) {}", "(a) {}\n(b) {}"),
            ("x = {}, y = {}", "x={} and y={}"),
        ]
    ),
)
def test_a_pair_is_not_its_reverse(pair, notations):
    key, answer = notations
    holds(key.format(*pair), answer.format(*pair), answer.format(*reversed(pair)), "{}")


@quick
@given(st.integers(2, 9999), st.sampled_from(["{}", "{} cm", "${}", "{}%"]), SPOILERS)
def test_no_word_is_dropped(number, notation, spoiler):
    key = notation.format(number)
    assert verdict(key, spoiler.format(key)) != "correct"


@settings(max_examples=300)
@given(
    st.sampled_from(["77", "77 cm", "x + 77", "(7, 77)", "x > 77", "G", "a) 7 b) 77", "prime"]),
    st.lists(
        st.sampled_from([*"012xy+-*/^=<,.:;()[]{}$%\\ \n", " or ", "\\frac", "cm"]), max_size=9
    ),
)
def test_any_scribble_gets_a_verdict_and_is_not_correct(key, pieces):
    assert verdict(key, "".join(pieces)) != "correct"
