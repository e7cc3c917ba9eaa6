"""Drawn images of one word, and of a whole scene."""

import datetime

import numpy as np
from conftest import png
from PIL import Image, ImageDraw, ImageFont


def drawn(text, size=32):
    font = ImageFont.load_default(size)
    left, top, right, bottom = font.getbbox(text)
    margin = size // 8
    image = Image.new("RGB", (right - left + 2 * margin, bottom - top + 2 * margin), "white")
    ImageDraw.Draw(image).text((margin - left, margin - top), text, "black", font)
    return image


def scene():
    """A house with a sign of several lines, under a sky."""
    image = Image.fromarray(np.linspace((90, 140, 230), (220, 220, 200), 600, dtype=np.uint8)[:, None])
    draw = ImageDraw.Draw(image := image.resize((800, 600)))
    draw.rectangle((150, 200, 650, 600), "firebrick")
    draw.rectangle((280, 260, 520, 400), "white")
    draw.text((290, 270), "Corner Bakery\nOpen every day\nBread and cakes\nSince 1924", "black", font_size=26)
    return image


def upload(image):
    """The value of a file-upload widget."""
    content, now = memoryview(png(np.asarray(image))), datetime.datetime.now(datetime.UTC)
    return [{"name": "a.png", "type": "", "size": len(content), "content": content, "last_modified": now}]
