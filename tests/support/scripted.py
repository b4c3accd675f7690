"""A small Qwen3-VL whose weights recite a text, so that the real engine says what a test needs.

Each piece of a script is one token, whose embedding points at the next. The chat template ends in
a script's first token if the last message has the script's name. Otherwise the model thinks on.
"""

from itertools import pairwise

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from radix_ext.testing.parts import same_weights_each_time
from radix_ext.testing.qwen import save_qwen3_vl

ENDLESS = "hm; "
PRICES = "Pens cost $3 and $5, so \\(x\\in[a,b]\\) and a<b and c>d."
SCRIPTS = {
    "about pens": [
        *(f"Thought {n}; " for n in range(1, 9)),
        f"</think>{PRICES}",
        "\n$$\n\\frac{a}{b}\n- 1\n$$\n",
        "One, ",
        "two, ",
        "three, ",
        "four.",
    ],
    "use the tool": [
        "I will call it.</think>",
        '<tool_call>\n{"name": "add", ',
        '"arguments": {"a": 2, "b": 3}}\n</tool_call>',
    ],
}


def save_scripted(folder):
    save_qwen3_vl(folder)
    processor = AutoProcessor.from_pretrained(folder)
    model, tokenizer = AutoModelForImageTextToText.from_pretrained(folder), processor.tokenizer
    chains = [[f"[[{name}]]", *pieces, tokenizer.eos_token] for name, pieces in SCRIPTS.items()]
    links = [link for chain in (*chains, ["\n", ENDLESS, ENDLESS]) for link in pairwise(chain)]
    assert len(dict(links)) == len(links), "a piece can stand in one place only"
    tokenizer.add_tokens([piece for piece, _ in links if piece != "\n"])

    with same_weights_each_time():
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        embeddings, head = model.get_input_embeddings().weight, model.lm_head.weight.zero_()
        # Large enough that the layers, and so the image, change the odds and not the winner.
        directions = 400 * torch.eye(embeddings.shape[1])
        for direction, pieces in zip(directions, links, strict=False):
            [piece], [successor] = (tokenizer.encode(piece) for piece in pieces)
            embeddings[piece] = direction
            head[successor] += direction / 200

    openings = "".join(
        f"{{% if '{name}' in (messages[-1].content | string) %}}[[{name}]]{{% endif %}}"
        for name in SCRIPTS
    )
    processor.chat_template += openings
    processor.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder
