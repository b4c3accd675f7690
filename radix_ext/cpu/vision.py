"""Attention in a vision tower, one image or window at a time."""

from itertools import pairwise
from typing import Any

import torch
from sglang.srt.layers.attention.vision import VisionSdpaAttention

from radix_ext.cpu.prefill import attend


class SegmentAttention(VisionSdpaAttention):
    """SGLang's own attends over all of a batch's patches, under a mask that it then caches.

    Time and memory would grow with the square of the batch: 256 MiB of mask for one large image.
    """

    def forward(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        bsz: int,
        cu_seqlens: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> torch.Tensor:
        if not self.flatten_batch or cu_seqlens is None or attention_mask is not None:
            return super().forward(q, k, v, bsz, cu_seqlens, attention_mask, **kwargs)
        segments = (slice(*ends) for ends in pairwise(cu_seqlens.tolist()))
        return torch.cat([attend(q[s], k[s], v[s], self.scale) for s in segments])
