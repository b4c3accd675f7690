"""A small Qwen3-VL whose weights recite a text, so that the real engine says what a test needs.

Each piece of a script is one token, whose embedding points at the next. The chat template ends in
a script's first token if the last message has the script's name. Otherwise the model thinks on.
A tuple is a fork, with even odds. At one fork the model writes SEEN only if its last layer can see
an image, and otherwise UNSEEN.
"""

from itertools import pairwise

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from lookaway.bench.random_weights.parts import same_weights_each_time
from lookaway.bench.random_weights.qwen import save_qwen3_vl

ENDLESS = "hm; "
PRICES = "Pens cost $3 and $5, so \\(x\\in[a,b]\\) and a<b and c>d."
SEEN, UNSEEN = "17 dots", "0 dots"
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
    "solve it": [
        "Perhaps\nAnswer: 99\n",
        *(f"Idea {n}; " for n in range(4)),
        "</think>Step 1: Halve: $\\frac{1}{2} \\times \\beta$, with a<b.\n",
        "**Step 2:** Add.\nAnswer: 12",
    ],
    "be unsure": ["So.</think>Step 1: Guess.\nAnswer: ", ("12 cm", "0.12 m", "13 cm")],
    "reflect on it": ["It is 11. Wait, ", "one more.</think>Answer: 12"],
    "count the dots": [
        *("Few;", "or many;", "</think>Answer: "),
        (SEEN, UNSEEN),
        *("\nThat", "-is-", "-all."),
    ],
    "ramble": ["</think>It might be 12, who knows."],
    "nudge me": [
        "It is 12.</think>Answer: 12\n",
        "Hint 1: Read it.\nHint 2: Multiply 3 by 4.\nHint 3: You get $\\frac{24}{2}$.",
    ],
    "praise it": [
        "</think>Student answer: 7\nFirst wrong step: Step 2: a slip\n",
        "Feedback: =Well done.\nVerdict: correct",
    ],
    # A grammar takes over only after a token that is the marker alone.
    "think briefly": ["First this. ", "Then that.\n", "</think>", "\n\nIt is 4.", "\nThen 5."],
    # The judge's prompt quotes another script's name, and the later one here wins.
    "Is the response": ['</think>{"correct": "yes"}'],
}


def save_scripted(folder):
    save_qwen3_vl(folder)
    processor = AutoProcessor.from_pretrained(folder)
    model, tokenizer = AutoModelForImageTextToText.from_pretrained(folder), processor.tokenizer
    chains = [[f"[[{name}]]", *pieces, tokenizer.eos_token] for name, pieces in SCRIPTS.items()]
    links = [
        (piece, _alternatives(following))
        for chain in (*chains, ["\n", ENDLESS, ENDLESS])
        for current, following in pairwise(chain)
        for piece in _alternatives(current)
    ]
    assert len(dict(links)) == len(links), "a piece can stand in one place only"
    tokenizer.add_tokens([piece for piece, _ in links if piece != "\n"])

    with same_weights_each_time():
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        embeddings, head = model.get_input_embeddings().weight, model.lm_head.weight.zero_()
        # Large enough that the layers, and so the image, change the odds and not the winner.
        directions = 400 * torch.eye(embeddings.shape[1])
        for direction, (piece, successors) in zip(directions, links, strict=False):
            embeddings[tokenizer.encode(piece)] = direction
            for successor in successors:
                head[tokenizer.encode(successor)] += direction / 200

        _make_the_fork_depend_on_sight(model, *tokenizer.convert_tokens_to_ids([SEEN, UNSEEN]))
    openings = "".join(
        f"{{% if '{name}' in (messages[-1].content | string) %}}[[{name}]]{{% endif %}}"
        for name in SCRIPTS
    )
    processor.chat_template += openings
    processor.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


def _make_the_fork_depend_on_sight(model, seen, unseen):
    """Sets two channels aside. One flags image tokens. The last layer copies it to the other."""
    is_image, sees_image = -1, -2
    decoder, head = model.get_decoder(), model.lm_head.weight
    decoder.embed_tokens.weight[:, sees_image:] = 0
    for layer in decoder.layers:
        layer.self_attn.o_proj.weight[sees_image:] = 0
        layer.mlp.down_proj.weight[sees_image:] = 0
    model.model.visual.merger.linear_fc2.bias[is_image] = 400
    attention = decoder.layers[-1].self_attn
    attention.q_proj.weight[: attention.head_dim] = 0  # Its first head attends to all alike.
    attention.v_proj.weight[0] = torch.eye(head.shape[1])[is_image]
    attention.o_proj.weight[sees_image, 0] = 20
    head[unseen] *= 1.02
    head[seen, sees_image] = 2


def _alternatives(piece):
    return piece if isinstance(piece, tuple) else (piece,)
