"""The report that a reply carries under `vision`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Reason = Literal[
    "after",
    "reasoning_end",
    "look_for",
    "cue",
    "revisit_at",
    "for_answer",
    "context",
    "rejection",
    "load",
    "retraction",
]


@dataclass(frozen=True)
class Event:
    at: int
    """The pass fed this output token (from 0) is the first that the event affects."""
    kind: Literal["withdraw", "restore", "reprefill", "reprefill_left_out"]
    reason: Reason


@dataclass(frozen=True)
class Block:
    """A draft and its check. With nothing drafted, the pass that chose a first glimpse."""

    at: int
    """The output token that the draft went on from."""
    drafted: int
    committed: int
    """The tokens that joined the output: those accepted, and at most one of the check's own."""
    rejected: bool = False
    passes: int = 1
    """With the whole image. 0 if a retraction dropped the draft."""

    @property
    def accepted(self) -> int:
        return min(self.committed - self.rejected, self.drafted)


@dataclass(frozen=True)
class Report:
    policy: str
    image_tokens: int
    kv_reads: int
    kv_reads_kept: int
    recomputed_tokens: int
    events: list[Event]
    glimpse_tokens: int = 0
    checks: int = 0
    rejections: int = 0
    dropped_tokens: int = 0


@dataclass(frozen=True)
class Tokens:
    """A count of tokens, or of the attention layers that read them."""

    text: int
    image: int


def build_report(
    policy: str,
    events: Iterable[Event],
    *,
    prompt: Tokens,
    rebuilt: Tokens,
    layers: Tokens,
    output_tokens: int,
    recomputed_tokens: int,
    glimpse_tokens: int = 0,
    blocks: Sequence[Block] = (),
) -> Report:
    """Count the reads of the passes behind a reply. `rebuilt` is the prompt after a re-prefill.

    The last output token is never fed. Overlap scheduling may start that pass and discard it;
    it is left out, so that a report does not depend on scheduling.
    """
    passes = max(output_tokens - 1, 0)
    effective = sorted((event for event in events if event.at < passes), key=lambda e: e.at)

    def reads_a_pass(seen: Tokens) -> int:
        return seen.text * layers.text + seen.image * layers.image

    def reads_of_passes(count: int, seen: Tokens, first: int = 0) -> int:
        return count * reads_a_pass(seen) + (count * first + count * (count + 1) // 2) * layers.text

    reads = kept = reads_of_passes(passes, prompt)
    seen = prompt
    for event in effective:
        changes = {
            "withdraw": Tokens(seen.text, glimpse_tokens),
            "restore": prompt,
            "reprefill": rebuilt,
        }
        before, seen = seen, changes.get(event.kind, seen)
        reads += (passes - event.at) * (reads_a_pass(seen) - reads_a_pass(before))
    glimpsed = Tokens(prompt.text, glimpse_tokens)
    for block in blocks:
        # The events stand for a pass for each committed token, where each drafted one had its own.
        reads += reads_of_passes(block.drafted, glimpsed, block.at)
        reads -= reads_of_passes(block.committed, glimpsed, block.at)
        reads += block.passes * reads_of_passes(1, prompt, block.at + block.drafted)
    return Report(
        policy,
        prompt.image,
        reads,
        kept,
        recomputed_tokens,
        effective,
        glimpse_tokens if effective else 0,
        checks=sum(block.committed > 0 for block in blocks),
        rejections=sum(block.rejected for block in blocks),
        dropped_tokens=sum(block.drafted - block.accepted for block in blocks),
    )


def describe_reads(reads: int, kept: int) -> str:
    """Such as "30% fewer"."""
    return f"{abs(1 - reads / kept):.0%} {'more' if reads > kept else 'fewer'}"
