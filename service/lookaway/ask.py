"""`lookaway ask`: one question about one image, on an engine started for it."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lookaway.chat import Reply, stream_chat
from lookaway.control_tokens import ControlTokens
from lookaway.errors import LookawayError
from lookaway.images import Picture
from lookaway.memory import require_memory
from lookaway.models import Model, default_model, has_gpu
from lookaway.progress import Progress
from lookaway.replica import Replica, profile_options
from lookaway.sampling import PLAIN_SAMPLING
from radix_ext.policy import VisionOption
from radix_ext.report import describe_reads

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


def ask(
    image_path: Path,
    question: str,
    vision: VisionOption,
    *,
    model_name: str | None,
    sampling: dict[str, Any],
    trust_remote_code: bool,
    as_json: bool,
) -> None:
    if not question.strip():
        raise LookawayError("the question is empty; ask something about the image")
    model = Model.find(model_name or default_model())
    image = Picture.from_file(image_path).for_model(model.profile.max_pixels)
    folder = model.fetch(trust_remote_code)
    ControlTokens(folder).refuse(question)
    if not has_gpu():
        require_memory(folder)

    content = [
        {"type": "image_url", "image_url": {"url": image.url}},
        {"type": "text", "text": question},
    ]
    request = {
        "model": "default",
        "messages": [{"role": "user", "content": content}],
        "custom_params": {"vision": vision.model_dump(exclude_none=True)},
        **({} if model.profile.markers else PLAIN_SAMPLING),
        **sampling,
    }
    options = {
        **profile_options(model.profile),
        "max_running_requests": 1,
        "trust_remote_code": trust_remote_code,
    }
    with Replica(folder, options) as replica, Progress("Starting the engine") as progress:
        replica.wait_until_ready()
        progress.advance("Answering" if as_json else "Reading the image")
        reply = stream_chat(replica, request, _ignore if as_json else _Printer(progress))

    if as_json:
        print(json.dumps({"model": model.name, **asdict(reply)}))
    else:
        print(f"\n\n{describe(reply)}")


def describe(reply: Reply) -> str:
    """What was withdrawn and saved."""
    report, length = reply.vision, reply.usage["completion_tokens"]
    image = f"{report['image_tokens']:,} image tokens"
    lines = []
    if reply.finish_reason == "length":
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


def _ignore(text: str, is_reasoning: bool) -> None:
    pass


class _Printer:
    """Streams the answer to standard output, and the reasoning to standard error."""

    def __init__(self, progress: Progress):
        self._progress = progress
        self._in_reasoning: bool | None = None

    def __call__(self, text: str, is_reasoning: bool) -> None:
        self._progress.finish()
        if is_reasoning != self._in_reasoning:
            if not (text := text.lstrip()):
                return
            if self._in_reasoning:
                print("\n", file=sys.stderr, flush=True)
            self._in_reasoning = is_reasoning
        print(text, end="", file=sys.stderr if is_reasoning else sys.stdout, flush=True)
