"""Takes images out of requests' KV rows, and puts them back. Knows how, not when.

    in view    | head: tree | image: tree | text: tree | output: request |
    withdrawn  | head: tree | glimpse, text and output: request |

The text after an image hangs below the image's node in the tree, and holding it would hold the
image. So either change locks as much of the tree as the new view can share, and gives the request
slots of its own for all that follows. Its own pages only move in the row, if they stay whole.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.common import checkpoint_kv_cache
from sglang.srt.mem_cache.radix_cache import RadixKey
from sglang.srt.mem_cache.unified_cache.component_type import ComponentType
from sglang.srt.utils.common import ceil_align

from radix_ext.kv.device import to_device
from radix_ext.kv.pools import kv_buffers
from radix_ext.kv.view import VisionReq


class _Change(NamedTuple):
    req: VisionReq
    hidden: int
    """The image tokens that the next view lacks."""
    shared: int
    """The length of its prefix in the tree."""
    node: object


class _Plan(NamedTuple):
    """For each place in the next row, from the end of the shared prefix on."""

    change: _Change
    slots: torch.Tensor
    """Where its KV is now, unless that is on the host."""
    stays: NDArray[np.bool_]
    on_host: NDArray[np.bool_]


def change_rows(
    withdrawn: Mapping[VisionReq, bool], tree: BasePrefixCache, promised: Mapping[Req, int]
) -> list[VisionReq]:
    """Give each request a row without its image or with it, with no device synchronisation.

    No forward pass may be running on the device. Slots `promised` to a request are left to it.
    Each request ends up owning its output's slots, with room in the pool for all its known tokens.
    Returns those that found no room, or no copy of their image. They are left as they were.
    """
    changes = [_next_view(req, away, tree) for req, away in withdrawn.items()]
    changes = [change for change in changes if _has_image(change)]
    changes.sort(key=lambda change: _slots_needed(change, tree))
    while changes and not _lock_if_room(changes, tree, promised):
        changes.pop()
    if changes:
        # All let go before any allocates, or those that share an image would block each other.
        _fill_rows([_let_go(change, tree) for change in changes], tree)
    changed = {change.req for change in changes}
    return [req for req in withdrawn if req not in changed]


def cut_row(req: VisionReq, step: int, tree: BasePrefixCache) -> None:
    """Drop the KV of output token `step` and all later ones."""
    kv = req.kv
    length = kv.kv_committed_len - (req.step - step)
    assert kv.cache_protected_len <= length <= kv.kv_committed_len
    if (unused := ceil_align(length, tree.page_size)) < kv.kv_allocated_len:
        tree.free_kv_row(kv, [(unused, kv.kv_allocated_len)])
    _set_length(req, length)


def row_of(req: VisionReq, tree: BasePrefixCache) -> torch.Tensor:
    return tree.req_to_token_pool.req_to_token[req.kv.req_pool_idx]


def image_slots(req: VisionReq, tree: BasePrefixCache) -> torch.Tensor:
    """Where the images in view are."""
    row = row_of(req, tree)
    return torch.cat([row[span.start : span.stop] for span in req.view.context.image_spans])


def tree_has_image(req: VisionReq, tree: BasePrefixCache) -> bool:
    context = req.view.context
    key = RadixKey(context.ids, req.extra_key, cache_salt=req.cache_salt)
    return tree.tree_core.match_full_device_prefix(key)[0] >= context.image_spans[-1].stop


def _next_view(req: VisionReq, away: bool, tree: BasePrefixCache) -> _Change:
    """Find the longest prefix that it shares with the tree."""
    view = req.view
    context = view.context
    if req.step == 0 and req.prefix_len < req.extend_end:
        # The prefill's result is still in flight, and would come too late to share the image.
        # At any later step, a recurrent state would be filed under too short a key.
        checkpoint_kv_cache(req, tree)
    # From here on the row may not be what its token ids would produce, with the image or without.
    req.skip_radix_cache_insert = True

    head = min(context.image_spans[0].start, req.kv.cache_protected_len)
    ids = context.ids[:head] if away else context.ids
    key = RadixKey(ids, req.extra_key, cache_salt=req.cache_salt)
    # An ordinary match stops at the last node that holds a recurrent state. We need only KV.
    tree.touch_prefix(key)  # Splits the node in which the key ends.
    shared, node, _ = tree.tree_core.match_full_device_prefix(key)
    return _Change(req, context.image_tokens - len(view.glimpse) if away else 0, shared, node)


def _has_image(change: _Change) -> bool:
    view = change.req.view
    in_tree = change.shared >= view.context.image_spans[-1].stop
    return in_tree or not view.hidden or view.host_copy is not None


def _slots_needed(change: _Change, tree: BasePrefixCache) -> int:
    """Beyond those that the request owns."""
    req, view, kv = change.req, change.req.view, change.req.kv
    # A replay or a check has known tokens still to prefill, and cannot wait for room then.
    known = view.context.length_before(max(req.step, len(req.output_ids) + len(view.draft)))
    needed = ceil_align(known - change.hidden - change.shared, tree.page_size)
    return needed - ceil_align(kv.kv_allocated_len - kv.cache_protected_len, tree.page_size)


def _lock_if_room(
    changes: list[_Change], tree: BasePrefixCache, promised: Mapping[Req, int]
) -> bool:
    before = {change.req: change.req.last_node for change in changes}
    for change in changes:
        _move_lock(change.req, change.node, tree)
    needed = sum(_slots_needed(change, tree) for change in changes)
    needed += sum(slots for req, slots in promised.items() if req not in before)
    if needed <= tree.token_to_kv_pool_allocator.available_size() + tree.evictable_size():
        return True
    for req, node in before.items():
        _move_lock(req, node, tree)
    return False


def _move_lock(req: VisionReq, node: object, tree: BasePrefixCache) -> None:
    old_lock = req.lock
    req.last_node, req.lock = node, tree.lock(node, skip_lock_components=(ComponentType.MAMBA,))
    tree.unlock(old_lock)


def _let_go(change: _Change, tree: BasePrefixCache) -> _Plan:
    """Free the request's pages that the next row has no use for."""
    req, view, kv, page = change.req, change.req.view, change.req.kv, tree.page_size
    whole = kv.kv_committed_len + view.hidden
    place_now = np.full(whole, -1)
    place_now[view.tokens_in_row(whole, bool(view.hidden))] = np.arange(kv.kv_committed_len)
    if view.hidden:  # The host's copy is taken in one piece, glimpse and all.
        place_now[view.context.image_indices] = -1
    places = place_now[view.tokens_in_row(whole, bool(change.hidden))[change.shared :]]

    stays = _in_whole_pages(np.where(places < kv.cache_protected_len, -1, places), page)
    unused = np.ones(kv.kv_allocated_len, bool)
    unused[: kv.cache_protected_len] = unused[places[stays]] = False

    row = row_of(req, tree)
    if unused.any():
        tree.token_to_kv_pool_allocator.free_segment(_at(row, unused.nonzero()[0]), start_pos=0)
    return _Plan(change, _at(row, places.clip(0)), stays, places < 0)


def _in_whole_pages(places: NDArray[np.int64], page: int) -> NDArray[np.bool_]:
    """Which entries lie in a page that is one page of the old row. -1 is no place."""
    pages, offsets = np.divmod(np.arange(len(places)), page)
    in_step = (places >= 0) & (places == places[pages * page] // page * page + offsets)
    return (np.bincount(pages, ~in_step) == 0)[pages]


def _fill_rows(plans: list[_Plan], tree: BasePrefixCache) -> None:
    allocator, buffers = tree.token_to_kv_pool_allocator, kv_buffers(tree)
    sources, targets, restores = [], [], []
    for (req, hidden, shared, _), slots, stays, on_host in plans:
        fresh, copied = (~stays).nonzero()[0], (~stays & ~on_host).nonzero()[0]
        sources.append(_at(slots, copied))
        if paged := ceil_align(len(fresh), tree.page_size):
            allocator.evict_to_free_tokens(tree, paged)
            new = allocator.alloc(paged)[: len(fresh)].to(slots.dtype)
            slots[to_device(torch.from_numpy(fresh), slots.device)] = new
        targets.append(_at(slots, copied))
        if on_host.any():
            restores.append((req.view.host_copy, _at(slots, on_host.nonzero()[0])))

        row = row_of(req, tree)
        row[shared : shared + len(slots)] = slots
        if shared:
            row[:shared] = tree.path_device_indices(req.last_node)
        req.view.hidden, req.kv.cache_protected_len = hidden, shared
        _set_length(req, shared + len(slots))

    source, target = torch.cat(sources).long(), torch.cat(targets).long()
    # A target may be a source that was just freed. This copy, unlike the pool's own
    # `move_kv_cache`, reads every source of a layer before it writes.
    for buffer in buffers if len(source) else ():
        buffer.index_copy_(0, target, buffer.index_select(0, source))
    for host_copy, slots in restores:
        assert host_copy
        host_copy.write_last(slots.long(), buffers)


def _set_length(req: VisionReq, length: int) -> None:
    req.kv.kv_committed_len = req.kv.kv_allocated_len = req.prefix_len = req.extend_end = length


def _at(slots: torch.Tensor, places: NDArray[np.int64]) -> torch.Tensor:
    return slots[to_device(torch.from_numpy(places), slots.device)]
