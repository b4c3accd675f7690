"""Operations as the MVW paper's table counts them.

The paper gives no formula. Its figures are linear in M and in the layer of withdrawal, which fits
passes that each compute every token in view afresh. With a KV cache far fewer are saved.
"""


def operations_share(
    image_tokens: float, text_tokens: float, output_tokens: int, after: int, layer_share: float = 1
) -> float:
    """Against the baseline, if the image meets `after` passes and that share of the layers."""
    text = output_tokens * (text_tokens + (output_tokens - 1) / 2)
    image = image_tokens * min(after, output_tokens) * layer_share
    return (text + image) / (text + image_tokens * output_tokens)
