"""Which withdrawn images have a copy in host memory, for when the tree has dropped them.

A copy belongs to the requests that may still restore it, and goes with the last of them.
"""

from collections.abc import Sequence

import pynvml
import torch
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.host_memory import available_host_memory_bytes
from sglang.srt.runtime_context import get_parallel

from radix_ext.kv.host_copy import HostCopy
from radix_ext.kv.image_keys import images_of
from radix_ext.kv.pools import kv_buffers
from radix_ext.kv.rows import image_slots
from radix_ext.kv.view import View, VisionReq, view_of
from radix_ext.settings import host_setting


def host_limit(device: str) -> int:
    """In bytes, for each rank. The machine's other GPUs are taken to have engines too."""
    parallel = get_parallel()
    if (limit := host_setting()) is None:
        shares = 2 * _gpus_in_machine() if device == "cuda" else 4 * parallel.tp_size
        limit = available_host_memory_bytes(allow_cgroup_fallback=True) // shares
    return parallel.tp_group.broadcast_object(limit)  # All ranks must decide alike.


def _gpus_in_machine() -> int:
    if torch.version.hip:
        return torch.cuda.device_count()
    pynvml.nvmlInit()  # Unlike torch, it sees past CUDA_VISIBLE_DEVICES.
    return pynvml.nvmlDeviceGetCount()


def has_room(req: VisionReq, live: Sequence[Req], tree: BasePrefixCache, limit: int) -> bool:
    """When memory is full, older copies stay: they are wanted sooner."""
    view = req.view
    if view.host_copy or _shared_copy(req, live):
        return True
    return HostCopy.size(kv_buffers(tree), view.prompt.image_tokens) + host_bytes(live) <= limit


def keep_copy(req: VisionReq, live: Sequence[Req], tree: BasePrefixCache, limit: int) -> None:
    """Before a withdrawal."""
    view = req.view
    if view.host_copy or not _may_restore(view):
        return
    fits = has_room(req, live, tree, limit)
    # A replay cannot fall back on itself, so the one request in replay may exceed the limit.
    if fits or _replays_a_restore(view):
        shared = _shared_copy(req, live)
        view.host_copy = shared or HostCopy(kv_buffers(tree), image_slots(req, tree))
        view.host_copy_over_limit = not fits


def drop_spent_copy(view: View) -> None:
    """After a restore."""
    if view.host_copy_over_limit or not _may_restore(view):
        view.drop_host_copy()


def host_bytes(live: Sequence[Req]) -> int:
    copies = {view.host_copy for view in map(view_of, live) if view}
    return sum(copy.nbytes for copy in copies if copy)


def _shared_copy(req: VisionReq, live: Sequence[Req]) -> HostCopy | None:
    ours = req.view.prompt
    for other in live:
        view = view_of(other)
        if not (view and view.host_copy) or view.host_copy_over_limit:
            continue
        alike = view.prompt.image_digests == ours.image_digests
        if alike and images_of(other, view.prompt) == images_of(req, ours):
            return view.host_copy
    return None


def _may_restore(view: View) -> bool:
    return view.schedule is None or view.schedule.may_restore or _replays_a_restore(view)


def _replays_a_restore(view: View) -> bool:
    return any(event.kind == "restore" for event in view.events_ahead)
