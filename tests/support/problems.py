"""A file of problems, each with a picture of its own."""

import json

from tests.support.images import noise


def write_problems(folder, rows):
    for number in range(len(rows)):
        noise(number).save(folder / f"{number}.png")
    lines = (json.dumps({"image": f"{number}.png"} | row) for number, row in enumerate(rows))
    (folder / "set.jsonl").write_text("\n".join(lines))
    return folder / "set.jsonl"
