"""Closes two openings that matter when one server has several tenants."""

import os
from collections.abc import Callable
from typing import Any

from sglang.srt.managers.mm_utils import data_hash
from sglang.srt.managers.schedule_batch import MultimodalInputs, Req

from radix_ext.settings import PRIVATE_VARIABLE


def salt_embeddings(req: Req, inputs: MultimodalInputs) -> None:
    """`cache_salt` splits only the tree. A cached embedding would reveal another tenant's image.

    Runs once, as the request gets its images, so that whatever derives from a hash has the salt.
    """
    if req.cache_salt:
        for item in inputs.mm_items:
            item.hash = data_hash(f"{item.hash} {req.cache_salt}".encode())


def require_key_everywhere(decide: Callable[..., Any], **request: Any) -> Any:
    """SGLang exempts its metrics and its health checks, which generate, from the API key."""
    if os.environ.get(PRIVATE_VARIABLE) == "1":
        request |= {"method": "GET", "path": "/"}
    return decide(**request)
