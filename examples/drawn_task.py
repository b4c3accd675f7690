"""Draws a task that a small model can do: read a number.

    python examples/drawn_task.py DIR [--seed N]

It writes problems.jsonl, and lessons.jsonl with other numbers to train on. It prints forms for
`--form`: the model reads the number at once, after a stretch of set text, or after a reflection.
The late form has no cue, so nothing tells a policy that the image is about to be needed.
"""

import argparse
import json
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

PROBLEMS, LESSONS = 48, 192
_PAUSE = "Let me think about this step by step, and take all the time that I need to be quite sure"
FORMS = {
    "early": rf"The number is \d{{3}}\. {_PAUSE}\. Answer: \d{{3}}",
    "late": rf"{_PAUSE}\. Answer: \d{{3}}",
    "reflecting": r"Let me think about this step by step\. Wait, I must be sure\. Answer: \d{3}",
}


def draw(path: Path, numbers: list[int], random: Random) -> None:
    font = ImageFont.load_default(160)
    with path.open("w") as rows:
        for number in numbers:
            image, name = Image.new("RGB", (640, 320), "white"), f"{number}.png"
            place = random.randint(170, 470), random.randint(100, 220)
            colour = random.choice(["black", "navy", "darkred", "darkgreen"])
            ImageDraw.Draw(image).text(place, str(number), colour, font, anchor="mm")
            image.save(path.with_name(name))
            row = {"question": "What number is in the picture?", "image": name, "answer": number}
            print(json.dumps(row), file=rows)


def main(folder: Path, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(seed)
    draw(folder / "problems.jsonl", asked := random.sample(range(100, 1000), PROBLEMS), random)
    others = [number for number in range(100, 1000) if number not in asked]
    draw(folder / "lessons.jsonl", random.sample(others, LESSONS), random)
    for name, form in FORMS.items():
        print(f"{name}: --form '{form}'")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draws numbers for a model to read.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other numbers")
    main(**vars(parser.parse_args()))
