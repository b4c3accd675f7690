"""Takes images out of requests' KV rows, and puts them back. Knows how, not when.

    in view    | head: tree | image: tree | text: tree | output: request |
    withdrawn  | head: tree | text and output: request |

The text after an image hangs below the image's node in the tree, and holding it would hold the
image. So either change locks as much of the tree as the new view can share, and moves all that
follows to slots of the request's own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.common import checkpoint_kv_cache
from sglang.srt.mem_cache.radix_cache import RadixKey
from sglang.srt.mem_cache.unified_cache.component_type import ComponentType
from sglang.srt.utils.common import ceil_align

from radix_ext.kv.pools import kv_buffers
from radix_ext.kv.view import VisionReq


class _Move(NamedTuple):
    source: torch.Tensor
    target: torch.Tensor
    image_target: torch.Tensor
    """Slots for the last of the image tokens, which the tree no longer has."""


def flip_views(
    reqs: Sequence[VisionReq], tree: BasePrefixCache, promised: Mapping[Req, int]
) -> list[VisionReq]:
    """Withdraw the images that are in view and restore the others, with no device synchronisation.

    No forward pass may be running on the device. Slots `promised` to a request are left to it.
    Returns the requests that found no room, or no copy of their image; their rows are no longer
    valid, and the caller must retract them.
    """
    # All let go before any allocates, or those that share an image would block each other.
    shared_lengths = [_relock(req, tree) for req in reqs]
    withdrawals_first = sorted(zip(reqs, shared_lengths, strict=True), key=lambda p: _hidden(p[0]))

    moves, failed = {}, []
    for req, shared in withdrawals_first:
        reserved = sum(slots for other, slots in promised.items() if other is not req)
        if _has_image(req, shared) and _spare_slots(req, shared, tree) >= reserved:
            moves[req] = _rewrite_row(req, shared, tree)
        else:
            failed.append(req)
    if moves:
        _copy(moves, kv_buffers(tree))
    return failed


def image_slots(req: VisionReq, tree: BasePrefixCache) -> torch.Tensor:
    """Where the images in view are."""
    assert req.view
    return _pick(_row(req, tree), req.view.context.image_slices(0))


def _relock(req: VisionReq, tree: BasePrefixCache) -> int:
    """Lock the longest prefix that the next view shares, and no more; return its length."""
    assert req.view
    context = req.view.context
    if req.step == 0 and req.prefix_len < req.extend_end:
        # The prefill's result is still in flight, and would come too late to share the image.
        # At any later step, a recurrent state would be filed under too short a key.
        checkpoint_kv_cache(req, tree)
    # From here on the row is not what its token ids would produce, with the image or without.
    req.skip_radix_cache_insert = True

    head = min(context.image_spans[0].start, req.kv.cache_protected_len)
    ids = context.ids if req.view.hidden else context.ids[:head]
    key = RadixKey(ids, req.extra_key, cache_salt=req.cache_salt)
    # An ordinary match stops at the last node that holds a recurrent state. We need only KV.
    tree.touch_prefix(key)  # Splits the node in which the key ends.
    shared, req.last_node, _ = tree.tree_core.match_full_device_prefix(key)
    old_lock = req.lock
    req.lock = tree.lock(req.last_node, skip_lock_components=(ComponentType.MAMBA,))
    tree.unlock(old_lock)
    return shared


def _has_image(req: VisionReq, shared: int) -> bool:
    view = req.view
    assert view
    return view.context.images_before(shared) >= view.hidden or view.host_copy is not None


def _spare_slots(req: VisionReq, shared: int, tree: BasePrefixCache) -> int:
    """What the change would leave; negative if it does not fit."""
    view = req.view
    assert view
    # A request in replay has known tokens still to prefill, and cannot wait for room then.
    known = view.context.length_before(max(req.step, len(req.output_ids)))
    leaving = view.context.image_tokens - view.hidden
    needed = ceil_align(known - leaving - shared, tree.page_size)
    own = ceil_align(req.kv.kv_allocated_len - req.kv.cache_protected_len, tree.page_size)
    return own + tree.token_to_kv_pool_allocator.available_size() + tree.evictable_size() - needed


def _rewrite_row(req: VisionReq, shared: int, tree: BasePrefixCache) -> _Move:
    """Give new slots to all that the next view does not share."""
    view, kv, row = req.view, req.kv, _row(req, tree)
    assert view
    context, restoring = view.context, bool(view.hidden)
    whole = kv.kv_committed_len + view.hidden
    text = context.text_slices(shared, whole)
    if restoring:
        source = row[shared - context.images_before(shared) : kv.kv_committed_len].clone()
    else:
        source = _pick(row, text)

    view.hidden = context.image_tokens - view.hidden
    length = whole - view.hidden
    tree.free_kv_row(kv, [(kv.cache_protected_len, kv.kv_allocated_len)])
    allocator = tree.token_to_kv_pool_allocator
    paged_len = ceil_align(length - shared, tree.page_size)
    allocator.evict_to_free_tokens(tree, paged_len)
    row[shared:length] = allocator.alloc(paged_len)[: length - shared]
    if shared > kv.cache_protected_len:
        row[:shared] = tree.path_device_indices(req.last_node)
    kv.cache_protected_len = shared
    kv.kv_committed_len = kv.kv_allocated_len = req.prefix_len = req.extend_end = length

    if restoring:
        return _Move(source, _pick(row, text), _pick(row, context.image_slices(shared)))
    return _Move(source, row[shared:length], row[:0])


def _copy(moves: dict[VisionReq, _Move], buffers: list[torch.Tensor]) -> None:
    source = torch.cat([move.source for move in moves.values()]).long()
    target = torch.cat([move.target for move in moves.values()]).long()
    # A target may be a source that was just freed. This copy, unlike the pool's own
    # `move_kv_cache`, reads every source of a layer before it writes.
    for buffer in buffers:
        buffer.index_copy_(0, target, buffer.index_select(0, source))

    for req, move in moves.items():
        if missing := len(move.image_target):
            assert req.view
            assert req.view.host_copy
            slots = move.image_target.long()
            for buffer, saved in zip(buffers, req.view.host_copy, strict=True):
                buffer.index_copy_(0, slots, saved[-missing:].to(buffer.device, non_blocking=True))


def _hidden(req: VisionReq) -> int:
    assert req.view
    return req.view.hidden


def _row(req: VisionReq, tree: BasePrefixCache) -> torch.Tensor:
    return tree.req_to_token_pool.req_to_token[req.kv.req_pool_idx]


def _pick(row: torch.Tensor, parts: list[slice]) -> torch.Tensor:
    return torch.cat([row[part] for part in parts])
