"""Answers a question about an image, and says what withdrawing the image saved."""

import argparse
import json
import sys
from pathlib import Path

from lookaway.cli.flags import (
    add_model_flags,
    add_sampling_flags,
    add_url_flag,
    given,
    sampling_from,
    target_from,
)
from lookaway.cli.policy_flags import add_policy_flag, vision_from
from lookaway.client.answer import Answer
from lookaway.client.api import Client
from lookaway.client.errors import BrokenStream, Unreachable
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.json_type import Json
from lookaway.core.terminal import Progress
from lookaway.engine.replica import WITHOUT_PLUGIN, Replica, profile_options
from lookaway.images.files import ImageFile
from lookaway.models.control_tokens import ControlTokens
from lookaway.models.model import Model, default_model, has_gpu, use_profile
from lookaway.models.sampling import PLAIN_SAMPLING
from lookaway.protocol.address import Address
from lookaway.reports.savings import describe_savings
from lookaway.system.memory import require_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE", help="an image file")
    parser.add_argument("question", metavar="QUESTION", help="what to ask about it")
    parser.add_argument(
        "--json", action="store_true", help="print one object, with the report under `vision`"
    )
    add_policy_flag(parser, "default: auto", field_flags=True, default="auto")
    add_sampling_flags(parser, seed=True)
    add_url_flag(parser, "an engine is started for this question")
    add_model_flags(parser)


def run(args: argparse.Namespace) -> None:
    vision, address = vision_from(args), target_from(args).named_service()
    if not args.question.strip():
        raise LookawayError("the question is empty; ask something about the image")
    model, answer = _ask_service(args, vision, address) if address else _ask_engine(args, vision)
    if not args.json:
        print(f"\n\n{describe_savings(answer)}")
        return
    texts = {"model": model, "answer": answer.text, "reasoning": answer.reasoning}
    ending = {"finish_reason": answer.finish_reason, "usage": answer.usage, "vision": answer.report}
    print(json.dumps(texts | ending))


def _ask_service(args: argparse.Namespace, vision: Json, address: Address) -> tuple[str, Answer]:
    with Client(address) as client:
        card = client.model_card()
        request = _request(args, card.max_pixels, card.reasons) | {"vision": vision}
        return card.id, _stream(client, request, shown=not args.json)


def _ask_engine(args: argparse.Namespace, vision: Json) -> tuple[str, Answer]:
    """A bare engine starts sooner than a whole service."""
    use_profile(args.profile)
    model = Model.find(args.model or default_model())
    request = _request(args, model.profile.max_pixels, bool(model.profile.markers))
    request["custom_params"] = {"vision": vision}
    folder = model.fetch(args.trust_remote_code)
    ControlTokens(folder).refuse(args.question)
    if not has_gpu():
        require_memory(folder)
    options = {"max_running_requests": 1, "trust_remote_code": args.trust_remote_code}
    with Replica(folder, profile_options(model.profile) | options) as replica:
        with Progress("Starting the engine"):
            replica.wait_until_ready()
        try:
            with Client(replica.address) as client:
                answer = _stream(client, request, shown=not args.json)
        except (BrokenStream, Unreachable):
            raise replica.failure() from None
    if not answer.report:
        raise EngineError(WITHOUT_PLUGIN)
    return model.name, answer


def _request(args: argparse.Namespace, max_pixels: int, reasons: bool) -> Json:
    image = ImageFile.from_file(args.image).for_model(max_pixels)
    content = [
        {"type": "image_url", "image_url": {"url": image.url}},
        {"type": "text", "text": args.question},
    ]
    sampling = ({} if reasons else PLAIN_SAMPLING) | sampling_from(args) | given(args, "seed")
    return {"messages": [{"role": "user", "content": content}], **sampling}


def _stream(client: Client, request: Json, shown: bool) -> Answer:
    """If `shown`, the answer goes to standard output and the reasoning to standard error."""
    answer, reasoning, text = Answer(), "", ""
    with Progress("Reading the image" if shown else "Answering") as progress:
        for _ in client.chat(request, answer):
            if not (shown and (answer.reasoning or answer.text)):
                continue
            progress.finish()
            printed, reasoning = len(reasoning), answer.reasoning.lstrip()
            print(reasoning[printed:], end="", file=sys.stderr, flush=True)
            printed, text = len(text), answer.text.lstrip()
            if reasoning and text and not printed:
                print("\n", file=sys.stderr, flush=True)
            print(text[printed:], end="", flush=True)
    if answer.finish_reason is None:
        raise BrokenStream
    return answer
