"""Stands in for pinned memory, which needs a GPU driver."""

import torch

leave_unpinned = torch.Tensor.contiguous
"""SGLang pins video frames without asking the platform whether it can."""
