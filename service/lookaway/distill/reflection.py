"""Where a chain of reasoning turns back on itself: what to cut, and where to look again."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise

from radix_ext.policy.cues import cue_pattern
from radix_ext.policy.profiles import REFLECTION_CUES

_CUE = re.compile(cue_pattern(REFLECTION_CUES))
_SENTENCE_START = re.compile(r"(?<=[.!?])\s+|\n\s*|(?<=[\u3002\uff01\uff1f])")
_WORD_START = re.compile(r"\s+")


def count_reflections(chain: str) -> int:
    return sum(1 for _ in _CUE.finditer(chain))


def prune(chain: str, quota: int) -> str:
    """Cuts whole reflections until `quota` cues are left: repeated ones, and then the latest.

    A reflection runs from a cue's sentence to the next such sentence. The last one holds the
    conclusion, so it stays even if it alone is over the quota.
    """
    if (excess := count_reflections(chain) - quota) <= 0:
        return chain
    sentences = [0, *(match.end() for match in _SENTENCE_START.finditer(chain))]
    starts = {sentences[bisect_right(sentences, cue.start()) - 1] for cue in _CUE.finditer(chain)}
    head, *spans, last = (chain[a:b] for a, b in pairwise([0, *sorted(starts), len(chain)]))
    firsts = {span.strip(): index for index, span in reversed(list(enumerate(spans)))}
    for index in sorted(range(len(spans)), key=lambda i: (firsts[spans[i].strip()] == i, -i)):
        if excess > 0:
            excess -= count_reflections(spans[index])
            spans[index] = ""
    return "".join([head, *spans, last])


def looks_in(chain: str, count: int) -> list[int]:
    """Up to `count` offsets that part the chain evenly, so one is the paper's midpoint.

    Each is the end of a cue, where `tvc` acts. A chain with none uses its sentences' ends.
    """
    choices = (
        [match.end() for match in _CUE.finditer(chain)],
        [match.start() for match in _SENTENCE_START.finditer(chain)],
        [match.start() for match in _WORD_START.finditer(chain)],
    )
    for offsets in choices:
        if places := [offset for offset in offsets if 0 < offset < len(chain)]:
            aims = (len(chain) * (n + 1) / (count + 1) for n in range(count))
            return sorted({_nearest(places, aim) for aim in aims})
    return []


def _nearest(places: list[int], aim: float) -> int:
    index = bisect_left(places, aim)
    return min(places[max(index - 1, 0) : index + 1], key=lambda place: abs(place - aim))
