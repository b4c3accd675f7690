"""One prompt's image KV in host memory."""

import functools
from collections.abc import Sequence

import torch


class HostCopy:
    def __init__(self, buffers: Sequence[torch.Tensor], slots: torch.Tensor):
        # From a GPU, a copy that does not block lands in pinned memory.
        self._saved = [b.index_select(0, slots).to("cpu", non_blocking=True) for b in buffers]
        self.nbytes = self.size(buffers, len(slots))
        self._made = torch.cuda.current_stream().record_event() if slots.is_cuda else None
        self._fetched: tuple[list[torch.Tensor], torch.cuda.Event] | None = None

    @staticmethod
    def size(buffers: Sequence[torch.Tensor], tokens: int) -> int:
        """torch rounds each pinned buffer up to a power of two."""
        sizes = (tokens * buffer.stride(0) * buffer.element_size() for buffer in buffers)
        return sum(n if buffers[0].is_cpu else 1 << (n - 1).bit_length() for n in sizes)

    @property
    def is_fetched(self) -> bool:
        return self._fetched is not None

    def fetch(self) -> None:
        """Start to copy it to the GPU, outside the pool, while passes go on."""
        assert self._made
        with torch.cuda.stream(stream := _fetch_stream()):
            stream.wait_event(self._made)
            tensors = [saved.cuda(non_blocking=True) for saved in self._saved]
            self._fetched = tensors, stream.record_event()

    def drop_fetched(self) -> None:
        self._fetched = None

    def write_last(self, slots: torch.Tensor, buffers: Sequence[torch.Tensor]) -> None:
        """Fill `slots` with as many of its last tokens."""
        tensors = self._saved
        if self._fetched:
            tensors, arrived = self._fetched
            torch.cuda.current_stream().wait_event(arrived)
            for tensor in tensors:
                tensor.record_stream(torch.cuda.current_stream())
        for buffer, saved in zip(buffers, tensors, strict=True):
            buffer.index_copy_(0, slots, saved[-len(slots) :].to(buffer.device, non_blocking=True))


@functools.cache
def _fetch_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()
