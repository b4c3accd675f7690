import torch
from sglang.srt.models import qwen3_vl


class Qwen3VLForConditionalGeneration(qwen3_vl.Qwen3VLForConditionalGeneration):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        # Before any KV is read or written. CUDA graphs capture this too.
        self.model.layers[0].register_forward_pre_hook(lambda *_: torch.cuda._sleep(20_000_000))


EntryClass = Qwen3VLForConditionalGeneration
