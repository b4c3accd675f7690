"""Draws the example image: `python -m lookaway.examples FILE`."""

import sys

from PIL import Image, ImageDraw, ImageFont

FRUIT_SOLD = (("Apples", 8, "#d62728"), ("Bananas", 3, "#f2c200"), ("Grapes", 5, "#7b3fa0"))


def draw_bar_chart() -> Image.Image:
    image = Image.new("RGB", (720, 540), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(32)
    floor = 460
    draw.text((360, 40), "Fruit sold", "black", font, anchor="mm")
    for column, (name, count, colour) in enumerate(FRUIT_SOLD):
        centre, top = 160 + 200 * column, floor - 40 * count
        draw.rectangle((centre - 60, top, centre + 60, floor), colour)
        draw.text((centre, top - 24), str(count), "black", font, anchor="mm")
        draw.text((centre, floor + 32), name, "black", font, anchor="mm")
    draw.line((60, floor, 660, floor), "black", 3)
    return image


if __name__ == "__main__":
    draw_bar_chart().save(sys.argv[1])
