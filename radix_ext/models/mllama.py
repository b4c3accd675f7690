"""Models that read their images through cross-attention (Mllama), in SGLang's own layout.

    with the image   | image: `encoder_lens` | text and output: `seq_lens` |
    withdrawn        | glimpse: `encoder_lens` | text and output: `seq_lens` |

A request's own lengths (`kv`, `prefix_len`, `extend_end`) count the whole row. Positions count
only the text, so they never shift. With an encoder length of 0, a request skips the
cross-attention layers, as one that never had an image does.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.common import match_kv_cache
from sglang.srt.model_executor.forward_batch_info import ForwardBatch

from radix_ext.kv.device import to_device
from radix_ext.kv.view import view_of


def encoder_len(req: Req) -> int:
    """How many slots at the front of the request's row hold images now; 0 in other families."""
    inputs, view = req.multimodal_inputs, view_of(req)
    if inputs is None or inputs.num_image_tokens is None:
        return 0
    return inputs.num_image_tokens - (view.hidden if view else 0)


def encoder_spans(req: Req) -> list[range]:
    """The images' place in the prompt. The items' offsets name `<|image|>`, which is text."""
    length = encoder_len(req)
    return [range(length)] if length else []


def split_lengths(batch: ScheduleBatch) -> None:
    """Given `seq_lens` that count whole rows, move the images' share to `encoder_lens`."""
    batch.encoder_lens_cpu = [encoder_len(req) for req in batch.reqs]
    lengths = torch.tensor(batch.encoder_lens_cpu)
    batch.encoder_lens = to_device(lengths, batch.device)
    batch.seq_lens_cpu = batch.seq_lens_cpu - lengths
    batch.seq_lens = batch.seq_lens - batch.encoder_lens


def extend_in_view(prepare: Callable[..., None], batch: ScheduleBatch, *args: Any) -> None:
    """Have SGLang prefill a withdrawn request as one whose image is its glimpse, or is none."""
    saved = [(req.multimodal_inputs, req.logprob_start_len) for req in batch.reqs]
    for req in batch.reqs:
        length, inputs = encoder_len(req), req.multimodal_inputs
        req.multimodal_inputs = replace(inputs, num_image_tokens=length) if length else None
    prepare(batch, *args)
    for req, (inputs, logprob_start_len) in zip(batch.reqs, saved, strict=True):
        req.multimodal_inputs = inputs
        if logprob_start_len == -1:  # It means "none", but SGLang moves it past the image.
            req.logprob_start_len = -1


def match_whole_encoder(
    _: None, req: Req, tree_cache: BasePrefixCache | None = None, *args: Any, **kwargs: Any
) -> None:
    """Give up a cache hit that ends inside the image, on which SGLang's scheduler would stop.

    One does when two prompts part ways within the image's last page.
    """
    if tree_cache is not None and 0 < req.prefix_len < encoder_len(req):
        match_kv_cache(req, tree_cache, req.origin_input_ids[:0])
        req.kv.cache_protected_len = 0


def allocate_after_whole_row(
    alloc_for_decode: Callable[..., torch.Tensor], batch: ScheduleBatch, token_per_req: int
) -> torch.Tensor:
    """SGLang looks for a row's last page at `seq_lens`, and would overwrite slots in use."""
    if not batch.model_config.is_encoder_decoder or batch.tree_cache.page_size == 1:
        return alloc_for_decode(batch, token_per_req)
    saved = batch.seq_lens, batch.seq_lens_cpu, batch.encoder_lens
    batch.seq_lens = batch.seq_lens + batch.encoder_lens
    batch.seq_lens_cpu = batch.seq_lens_cpu + torch.tensor(batch.encoder_lens_cpu)
    batch.encoder_lens = torch.zeros_like(batch.encoder_lens)
    slots = alloc_for_decode(batch, token_per_req)
    batch.seq_lens, batch.seq_lens_cpu, batch.encoder_lens = saved
    return slots


def mask_tokens_without_image(_: object, forward_batch: ForwardBatch) -> torch.Tensor:
    """[tokens, 1]: true where the cross-attention layers apply.

    In a prefill, SGLang's own finds each request's tokens by adding up the encoder lengths, so a
    request with no image takes the image away from its neighbours.
    """
    has_image = forward_batch.encoder_lens != 0
    if not forward_batch.forward_mode.is_decode():
        has_image = has_image.repeat_interleave(
            forward_batch.extend_seq_lens, output_size=sum(forward_batch.extend_seq_lens_cpu)
        )
    return has_image[:, None]
