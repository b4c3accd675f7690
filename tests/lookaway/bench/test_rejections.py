from lookaway.bench.parts.rejections import pattern_of
from lookaway.bench.rejections import RECORDED, Pattern, reject_at


def answer(length, rejections, *events):
    listed = [{"at": at, "reason": reason} for at, reason in events]
    return {
        "usage": {"completion_tokens": length},
        "vision": {"events": listed, "rejections": rejections},
    }


def test_a_pattern_joins_the_checked_parts_of_answers():
    answers = [
        answer(100, 1, (32, "after"), (40, "rejection"), (56, "look_for")),
        answer(20, 0),
        answer(50, 1, (32, "after")),
    ]
    pattern = pattern_of(answers, "model", "checked")
    assert (pattern.tokens, pattern.rejected_at) == (67 + 17, [7, 83])


def test_a_stretch_past_the_end_begins_again():
    pattern = Pattern(model="model", policy="checked", tokens=10, rejected_at=[2, 9])
    assert pattern.stretch(8, 15) == [1, 4, 11, 14]


def test_the_requests_of_a_run_meet_the_recorded_rate():
    recorded = Pattern.model_validate_json(RECORDED.read_bytes())
    length = recorded.tokens // 4
    met = [
        at + number * length for number in range(4) for at in reject_at("recorded", number, length)
    ]
    assert met == [at for at in recorded.rejected_at if at < 4 * length]
    assert (reject_at("own", 0, 3), reject_at("all", 0, 3)) == ([], [0, 1, 2])
