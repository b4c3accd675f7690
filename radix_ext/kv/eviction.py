"""Makes the tree prune released images before prefixes that a second request has used.

SGLang prunes the least recently used, so a stream of single-use images would push out a worksheet
that a class shares. Its `slru` protects without bound: old prefixes would starve every new one.
"""

from collections import OrderedDict

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.radix_cache import RadixKey

_MOST = 64
_POOL_SHARE = 0.5


class RecentHits:
    """The prefixes of the latest cache hits."""

    def __init__(self, pool_tokens: int):
        self._keys: OrderedDict[object, RadixKey] = OrderedDict()
        self._room = _POOL_SHARE * pool_tokens

    def note_hit(self, req: Req) -> None:
        key = RadixKey(
            req.origin_input_ids[: req.prefix_len], req.extra_key, cache_salt=req.cache_salt
        )
        self._keys[req.last_node] = key
        self._keys.move_to_end(req.last_node)
        while len(self._keys) > _MOST or sum(map(len, self._keys.values())) > self._room:
            self._keys.popitem(last=False)

    def refresh(self, tree: BasePrefixCache) -> None:
        """Call this when images are released. They then count as older than any of these."""
        for key in self._keys.values():
            tree.touch_prefix(key)
