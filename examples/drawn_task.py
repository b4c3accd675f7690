"""Draws a task that a small model can do: read a number.

    python examples/drawn_task.py DIR

It prints two forms for `lookaway eval --form`. Under one the model must read the number at once,
and under the other only after a stretch of set text.
"""

import json
import sys
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFont

PROBLEMS = 48
_PAUSE = "Let me think about this step by step, and take all the time that I need to be quite sure"
FORMS = {
    "early": rf"The number is \d{{3}}\. {_PAUSE}\. Answer: \d{{3}}",
    "late": rf"{_PAUSE}\. Answer: \d{{3}}",
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random, font = Random(0), ImageFont.load_default(160)
    with (folder / "problems.jsonl").open("w") as rows:
        for number in random.sample(range(100, 1000), PROBLEMS):
            image, name = Image.new("RGB", (640, 320), "white"), f"{number}.png"
            place = random.randint(170, 470), random.randint(100, 220)
            colour = random.choice(["black", "navy", "darkred", "darkgreen"])
            ImageDraw.Draw(image).text(place, str(number), colour, font, anchor="mm")
            image.save(folder / name)
            row = {"question": "What number is in the picture?", "image": name, "answer": number}
            print(json.dumps(row), file=rows)
    for name, form in FORMS.items():
        print(f"{name}: --form '{form}'")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
