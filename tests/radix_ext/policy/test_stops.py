from itertools import pairwise

from hypothesis import example, given
from hypothesis import strategies as st

from radix_ext.policy.profiles import Markers
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.stops import AnswerStops

MARKERS = Markers(start="◁t>", end="◁/t>", turn="<turn>")
texts = st.text("at>\n好", max_size=10)


@given(
    opened_by=st.sampled_from(["template", "model", "nobody"]),
    reasoning=texts,
    answer=texts,
    stop=st.text("at>\n好◁", min_size=1, max_size=3),
    cuts=st.sets(st.integers(1, 60)),
)
@example(opened_by="model", reasoning="a", answer="a", stop="◁", cuts={3, 4, 5})
def test_a_stop_is_found_in_the_answer_alone(opened_by, reasoning, answer, stop, cuts):
    """However the output is cut into tokens."""
    before = {"template": f"{reasoning}◁/t>", "model": f"◁t>{reasoning}◁/t>", "nobody": ""}
    output = (before[opened_by] + answer).encode()
    places = [0, *sorted(cut for cut in cuts if cut < len(output)), len(output)]
    pieces = [output[start:end] for start, end in pairwise(places)]
    vocabulary = [*pieces, "◁t>".encode()]
    tracker = ReasoningTracker(MARKERS, vocabulary, [len(pieces)] * (opened_by == "template"))
    stops = AnswerStops([stop], vocabulary, tracker)

    searched = answer if opened_by == "nobody" else answer.lstrip()
    kept = output.decode().removesuffix(searched) + searched.partition(stop)[0]
    for token in range(len(pieces)):
        written = output[: places[token + 1]].decode(errors="ignore")
        if found := stops.feed(token):
            assert stop in searched
            assert written.rpartition(found.ending)[0] == kept
            return
        assert stops.may_be_in_a_stop or kept.startswith(written)
    assert stop not in searched
