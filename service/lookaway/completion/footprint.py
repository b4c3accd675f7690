"""Estimates what a request will take of a replica, and names the parts that one may hold."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lookaway.engine.interface import Footprint
from lookaway.models.image_costs import ImageCost
from lookaway.protocol.chat import ChatRequest, Message, TextPart

DIGEST_BYTES = 8
_ENGINE_BYTES_A_PIXEL = 24
"""Three channels of fp32, which Qwen's processors repeat for two frames."""
_CHARACTERS_A_TOKEN = 4


class PreparedImage(NamedTuple):
    url: str
    cost: ImageCost


def estimate_footprint(
    request: ChatRequest, images: Sequence[PreparedImage], priority: int, tenant: str, routed: bool
) -> Footprint:
    pixels, choices = sum(image.cost.pixels for image in images), request.n or 1
    copies = choices + 1 if choices > 1 else 1  # SGLang keeps the one that it copies from.
    text_tokens = len(_text(request.messages)) // _CHARACTERS_A_TOKEN
    return Footprint(
        priority,
        image_bytes=pixels * _ENGINE_BYTES_A_PIXEL * copies,
        tokens=sum(image.cost.tokens for image in images) + text_tokens,
        parts=dict(_parts(request.messages, images, tenant)) if routed else {},
        tenant=tenant,
        choices=choices,
    )


def _parts(
    messages: Sequence[Message], images: Sequence[PreparedImage], tenant: str
) -> Iterator[tuple[bytes, int]]:
    """Each image, and the chat's opening. Keys have separate caches, and so separate digests."""
    digests = [_digest(tenant, image.url) for image in images]
    for digest, image in zip(digests, images, strict=True):
        yield digest, image.cost.tokens

    answers = [turn for turn, message in enumerate(messages) if message.role == "assistant"]
    opening = messages[: answers[0]] if answers else messages
    shown = sum(not isinstance(part, TextPart) for message in opening for part in message.parts)
    # Worth nothing in a first turn, or a thousand chats that say "Hello" would share a replica.
    earlier = len(_text(messages[: answers[-1] + 1])) // _CHARACTERS_A_TOKEN + 1 if answers else 0
    yield _digest(tenant, _text(opening) + b"".join(digests[:shown]).hex()), earlier


def _text(messages: Sequence[Message]) -> str:
    parts = (part for message in messages for part in message.parts)
    return "".join(part.text for part in parts if isinstance(part, TextPart))


def _digest(tenant: str, content: str) -> bytes:
    return hashlib.sha256(f"{tenant}:{content}".encode()).digest()[:DIGEST_BYTES]
