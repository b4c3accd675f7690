"""Hybrid models, whose recurrent layers keep a state in place of KV."""

from collections.abc import Callable
from typing import Any

from sglang.srt.managers.schedule_batch import Req

from radix_ext.kv.view import view_of


def track_state_for_tree(
    update: Callable[..., None], processor: object, req: Req, *args: Any, **kwargs: Any
) -> None:
    """SGLang asserts there that a row is as long as its tokens. Only the tree needs the result."""
    if not (view_of(req) and req.skip_radix_cache_insert):
        update(processor, req, *args, **kwargs)
