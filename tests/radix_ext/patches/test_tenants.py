from types import SimpleNamespace

import torch
from sglang.srt.managers.schedule_batch import Modality, MultimodalDataItem

from radix_ext.patches.tenants import salt_embeddings


def embedding_key(cache_salt):
    item = MultimodalDataItem(modality=Modality.IMAGE, feature=torch.ones(4, 4))
    item.set_pad_value()
    inputs = SimpleNamespace(mm_items=[item])
    salt_embeddings(
        None, SimpleNamespace(cache_salt=cache_salt, multimodal_inputs=inputs, output_ids=[])
    )
    return item.hash


def test_tenants_share_no_cached_embedding():
    assert embedding_key("a") == embedding_key("a")
    assert len({embedding_key(salt) for salt in ("a", "b", None)}) == 3
