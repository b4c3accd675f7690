"""Draws the example images. `python -m lookaway.examples FILE` saves the bar chart."""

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


def draw_triangle() -> Image.Image:
    image = Image.new("RGB", (720, 540), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(40)
    draw.polygon([(160, 440), (600, 440), (160, 110)], "#dbeafe", "black", 4)
    draw.rectangle((160, 404, 196, 440), outline="black", width=3)
    for label, place in (("6 cm", (90, 275)), ("8 cm", (380, 480)), ("x", (410, 240))):
        draw.text(place, label, "black", font, anchor="mm")
    return image


def draw_price_list() -> Image.Image:
    image = Image.new("RGB", (720, 540), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(44)
    rows = (("Item", "Price"), ("Pen", "$3"), ("Notebook", "$5"), ("Ruler", "$2"))
    for row, cells in enumerate(rows):
        for column, text in enumerate(cells):
            left, top = 80 + 280 * column, 70 + 100 * row
            draw.rectangle(
                (left, top, left + 280, top + 100), "white" if row else "#e5e7eb", "black", 3
            )
            draw.text((left + 140, top + 50), text, "black", font, anchor="mm")
    return image


if __name__ == "__main__":
    draw_bar_chart().save(sys.argv[1])
