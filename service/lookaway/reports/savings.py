"""Says in sentences what was withdrawn from an answer, and what that saved."""

from collections.abc import Iterator, Sequence

from lookaway.client.answer import Answer
from lookaway.core.json_type import Json
from radix_ext.policy.report import describe_reads
from radix_ext.policy.rules import AUTO_MIN_IMAGE_TOKENS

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
    "rejection": ", when a check rejected a token",
    "load": ", because of the engine's load or memory",
    "retraction": ", when the engine retracted the request",
}
_EVENTS_TOLD = 6


def describe_savings(answer: Answer) -> str:
    report, length = answer.report, answer.usage["completion_tokens"]
    assert report
    lines = []
    if answer.finish_reason == "length":
        lines.append(f"The answer was cut off at {length:,} tokens; raise --max-tokens for more.")
    if not has_acted(report):
        lines.append(f"Kept all {report['image_tokens']:,} image tokens: {why_kept(answer)}.")
        if report["policy"] == "auto":
            lines.append("Give --after N to withdraw them at output token N all the same.")
        return "\n".join(lines)
    lines += _event_lines(report, length)
    if checks := describe_checks([report]):
        lines.append(checks)
    reads, kept = report["kv_reads"], report["kv_reads_kept"]
    counted = ", checks included" if checks else ""
    lines.append(
        f"KV reads{counted}: {reads:,} instead of {kept:,}, {describe_reads(reads, kept)}."
    )
    if recomputed := report["recomputed_tokens"]:
        lines.append(f"Revisits prefilled {recomputed:,} tokens.")
    return "\n".join(lines)


def has_acted(report: Json) -> bool:
    return bool(report["events"] or report.get("checks"))


def why_kept(answer: Answer) -> str:
    """For an answer whose policy has not acted."""
    report, length = answer.report, answer.usage["completion_tokens"]
    assert report
    if report["policy"] == "off":
        return "the policy is off"
    cause = f"the policy did not act in {length:,} output tokens"
    if report["policy"] != "auto":
        return cause
    least = f"{AUTO_MIN_IMAGE_TOKENS:,} image tokens"
    return f"{cause}. By itself, auto acts only while that pays, as under load, and from {least} up"


def describe_checks(reports: Sequence[Json]) -> str:
    """Empty if there were none. Reports from before `checked` lack its counts."""
    checks, rejections, dropped = (
        sum(report.get(name, 0) for report in reports)
        for name in ("checks", "rejections", "dropped_tokens")
    )
    if not checks:
        return ""
    text = f"{_count(checks, 'check')} against the image"
    if not rejections:
        return f"{text} rejected nothing."
    drafts = _count(dropped, "drafted token")
    return f"{text} rejected {_count(rejections, 'token')}, and dropped {drafts}."


def _event_lines(report: Json, length: int) -> Iterator[str]:
    events, image = report["events"], f"{report['image_tokens']:,} image tokens"
    if glimpse := report.get("glimpse_tokens"):
        image = f"all but {glimpse:,} of {image}"
    told = events if len(events) <= _EVENTS_TOLD else events[:1]
    for event in told:
        place = f"output token {event['at']:,} of {length:,}"
        reason = _REASONS.get(event["reason"], "")
        yield _EVENTS[event["kind"]].format(image=image, place=place, reason=reason)
        if event["kind"] == "reprefill":
            image = "the image"
    if rest := events[len(told) :]:
        returns = sum(event["kind"] in ("restore", "reprefill") for event in rest)
        yield f"The image then came back {_count(returns, 'time')}; --json lists each event."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
