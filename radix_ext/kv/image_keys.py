"""Tells when two requests have the same KV for an image."""

from typing import NamedTuple

from sglang.srt.managers.schedule_batch import Req

from radix_ext.kv.context import Context


class ImageKey(NamedTuple):
    """Equal for two images exactly when the radix tree would let their requests share the KV."""

    extra_key: str | None
    cache_salt: str | None
    digest: bytes


def images_of(req: Req, context: Context) -> dict[ImageKey, int]:
    """The number of tokens in each of the context's images, in order."""
    return {
        ImageKey(req.extra_key, req.cache_salt, digest): len(span)
        for digest, span in zip(context.image_digests, context.image_spans, strict=True)
    }
