"""The examples as other trainers read them. One row has TRL's columns and LLaMA-Factory's.

Those trainers put a loss on all of an assistant's turn, so a look is a row of its own: the
reasoning so far, the bridge and the images end its user's turn.
"""

from collections.abc import Iterator
from pathlib import PurePath
from typing import get_args

from lookaway.core.json_type import Json
from lookaway.distill.examples import Example, Layout
from radix_ext.policy.profiles import BRIDGE

PLACEHOLDERS = ("<image>", "<video>", "<audio>")
"""LLaMA-Factory takes these for media wherever they stand, and has no escape."""
FILES: dict[Layout, str] = {layout: f"{layout}.jsonl" for layout in get_args(Layout)}
DATASET_INFO = {
    layout: {
        "file_name": name,
        "formatting": "sharegpt",
        "columns": {"messages": "sharegpt", "images": "images"},
    }
    for layout, name in FILES.items()
}


def rows_of(example: Example, layout: Layout) -> Iterator[Json]:
    text, looks = example.written()
    images = list(map(PurePath, example.images))
    yield _row([*images, example.question], text)
    for look in looks if layout != "plain" else ():
        so_far = f"{example.question}\n\n{text[:look]}{BRIDGE}"
        yield _row([*(images if layout == "kept" else ()), so_far, *images], text[look:].lstrip())


def _row(asked: list[str | PurePath], answer: str) -> Json:
    parts = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
        for part in asked
    ]
    flat = "".join(part if isinstance(part, str) else "<image>" for part in asked)
    return {
        "prompt": [{"role": "user", "content": parts}],
        "completion": [{"role": "assistant", "content": [{"type": "text", "text": answer}]}],
        "sharegpt": [{"from": "human", "value": flat}, {"from": "gpt", "value": answer}],
        "images": [str(part) for part in asked if isinstance(part, PurePath)],
    }
