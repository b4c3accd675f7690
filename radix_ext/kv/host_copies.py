"""Copies of withdrawn images' KV in host memory, for when the tree has dropped them.

A copy belongs to the requests that may still restore it, and goes with the last of them.
"""

from collections.abc import Sequence

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache

from radix_ext.kv.image_keys import images_of
from radix_ext.kv.pools import kv_buffers, slot_bytes
from radix_ext.kv.rows import image_slots
from radix_ext.kv.view import View, VisionReq, view_of


def keep_copy(req: VisionReq, live: Sequence[Req], tree: BasePrefixCache, limit: int) -> None:
    """Before a withdrawal. When memory is full, older copies stay: they are wanted sooner."""
    view = req.view
    assert view
    if view.host_copy or not _may_restore(view):
        return
    images = images_of(req, view.prompt)
    for other in live:
        theirs = view_of(other)
        shareable = theirs and theirs.host_copy and not theirs.host_copy_over_limit
        if theirs and shareable and images_of(other, theirs.prompt) == images:
            view.host_copy = theirs.host_copy
            return

    buffers, slots = kv_buffers(tree), image_slots(req, tree)
    fits = len(slots) * slot_bytes(tree) + host_bytes(live) <= limit
    # A replay cannot fall back on itself, so the one request in replay may exceed the limit.
    if fits or _replays_a_restore(view):
        # From a GPU, a copy that does not block lands in pinned memory.
        view.host_copy = [b.index_select(0, slots).to("cpu", non_blocking=True) for b in buffers]
        view.host_copy_over_limit = not fits


def drop_spent_copy(view: View) -> None:
    """After a restore."""
    if view.host_copy_over_limit or not _may_restore(view):
        view.drop_host_copy()


def host_bytes(live: Sequence[Req]) -> int:
    copies = {id(v.host_copy): v.host_copy for v in map(view_of, live) if v and v.host_copy}
    return sum(tensor.nbytes for copy in copies.values() for tensor in copy)


def _may_restore(view: View) -> bool:
    assert view.schedule
    return view.schedule.may_restore or _replays_a_restore(view)


def _replays_a_restore(view: View) -> bool:
    return any(event.kind == "restore" for event in view.events_ahead)
