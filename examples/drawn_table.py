"""Draws a task that needs the image throughout: copy a table of numbers.

    python examples/drawn_table.py DIR [--seed N]

It writes tables.jsonl, and prints the form for `--form`. One wrong digit makes a copy wrong.
"""

import argparse
import json
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

PROBLEMS, BOXES = 48, "ABCDEFGH"
QUESTION = "Copy the weight of each box from the table."
FORM = "Answer: " + ", ".join(rf"{box} = \d{{3}}" for box in BOXES)
_CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 490, 52, 20


def draw_table(weights: dict[str, int]) -> Image.Image:
    rows = [("Box", "Weight"), *((box, str(weight)) for box, weight in weights.items())]
    size = 2 * _CELL_WIDTH + 2 * _MARGIN, len(rows) * _CELL_HEIGHT + 2 * _MARGIN
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(36)
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            left, top = _MARGIN + column * _CELL_WIDTH, _MARGIN + row * _CELL_HEIGHT
            cell = left, top, left + _CELL_WIDTH, top + _CELL_HEIGHT
            draw.rectangle(cell, "white" if row else "#e5e7eb", "black", 2)
            centre = left + _CELL_WIDTH / 2, top + _CELL_HEIGHT / 2
            draw.text(centre, text, "black", font, anchor="mm")
    return image


def main(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(seed)
    with (folder / "tables.jsonl").open("w") as rows:
        for index in range(PROBLEMS):
            weights = dict(zip(BOXES, random.sample(range(100, 1000), len(BOXES)), strict=True))
            draw_table(weights).save(folder / (name := f"table-{index}.png"))
            key = ", ".join(f"{box} = {weight}" for box, weight in weights.items())
            row = {"question": QUESTION, "image": name, "answer": key}
            print(json.dumps(row), file=rows)
    print(f"--form '{FORM}'")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draws tables of numbers for a model to copy.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other tables")
    main(**vars(parser.parse_args()))
