"""Says in sentences what was withdrawn from an answer, and what that saved."""

from lookaway.client.answer import Answer
from radix_ext.policy.report import describe_reads

_EVENTS = {
    "withdraw": "Withdrew {image} at {place}{reason}.",
    "restore": "Restored them at {place}{reason}.",
    "reprefill": "Re-prefilled the image at {place}{reason}.",
    "reprefill_left_out": "Left out a re-prefill at {place}: the context has no room for it.",
}
_REASONS = {
    "reasoning_end": ", when the reasoning ended",
    "cue": ", on a cue",
    "for_answer": ", for the answer",
}


def describe_savings(answer: Answer) -> str:
    report, length = answer.report, answer.usage["completion_tokens"]
    assert report
    image = f"{report['image_tokens']:,} image tokens"
    lines = []
    if answer.finish_reason == "length":
        lines.append(f"The answer was cut off at {length:,} tokens; raise --max-tokens for more.")
    for event in report["events"]:
        place = f"output token {event['at']:,} of {length:,}"
        reason = _REASONS.get(event["reason"], "")
        lines.append(_EVENTS[event["kind"]].format(image=image, place=place, reason=reason))
        if event["kind"] == "reprefill":
            image = "the image"
    if report["events"]:
        reads, kept = report["kv_reads"], report["kv_reads_kept"]
        change = describe_reads(reads, kept)
        lines.append(f"KV reads: {reads:,} instead of {kept:,}, {change}.")
        if recomputed := report["recomputed_tokens"]:
            lines.append(f"Revisits prefilled {recomputed:,} tokens.")
    elif report["policy"] == "off":
        lines.append(f"Kept all {image}: the policy is off.")
    else:
        lines.append(f"Kept all {image}: the policy did not act in {length:,} output tokens.")
    return "\n".join(lines)
