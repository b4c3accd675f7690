"""Cues are found however the tokenizer cuts them."""

from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.cues import CueWatcher
from radix_ext.policy.profiles import find_profile

PROFILE = find_profile(["Qwen3VLForConditionalGeneration"])
CUES = ["Look at the image", "looking again at this DIAGRAM", "recheck the figure", "Wait,"]
NEAR_MISSES = ["overlook at the image, ", "await, ", "look at the imp, ", "é. ", "so " * 30]


@given(data=st.data())
def test_a_cue_counts_at_the_token_that_completes_it(data):
    filler = st.lists(st.sampled_from(NEAR_MISSES), max_size=3).map("".join)
    cues = data.draw(st.lists(st.sampled_from(CUES), max_size=3))
    parts = [f" {data.draw(filler)}{cue}".encode() for cue in (*cues, "")]
    text, ends = b"".join(parts), list(accumulate(map(len, parts)))[:-1]
    # No token holds the ends of two cues.
    cuts = {
        0,
        len(text),
        *(end - 4 for end in ends),
        *data.draw(st.sets(st.integers(0, len(text)))),
    }
    spans = list(pairwise(sorted(cuts)))

    watcher = CueWatcher(PROFILE.look_cues + PROFILE.reflection_cues, [text[a:b] for a, b in spans])
    for token, (start, stop) in enumerate(spans):
        assert watcher.feed(token) == any(start < end <= stop for end in ends)
