from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from lookaway.protocol.events import DONE, EventBuffer, parse_events, to_event

TEXTS = st.text() | st.sampled_from(["\n\n", "data: {", "\n\ndata: [DONE]\n\n"])


@given(st.lists(TEXTS, max_size=5), st.lists(st.integers(0, 200)))
def test_a_stream_gives_the_same_chunks_wherever_it_is_cut(texts, cuts):
    chunks = [{"text": text} for text in texts]
    stream, buffer = b": a comment\n\n" + b"".join(map(to_event, chunks)) + DONE, EventBuffer()
    pieces = [stream[start:stop] for start, stop in pairwise([0, *sorted(cuts), None])]
    assert [chunk for piece in pieces for chunk in parse_events(buffer.feed(piece))] == chunks
