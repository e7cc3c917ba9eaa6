"""Sections of tiles as a figure. Lengths are in pixels of a crop of the paper's size."""

import itertools
import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from strcr.config import PAPER_SIZE
from strcr.workbench.style import ACCENT, PAGE_WIDTH, new_figure
from strcr.workbench.views.lettering import MONO, lettering
from strcr.workbench.views.tiles import MUTED, Line, Section, Tile

GAP, MARGIN, HEADING = 7, 88, 19
LETTER, LINE = 10.0, 12  # font size, and the distance between lines
ADVANCE = 0.602  # of DejaVu Sans Mono, in font sizes


def gallery(sections: Sequence[Section], columns: int = 8, beside: bool = False) -> Figure:
    """Headings stand above their tiles, or `beside` them."""
    left = MARGIN if beside else 0
    sizes = [tile.size for _, tiles in sections for tile in tiles] or [PAPER_SIZE]
    tile_height, tile_width = np.max(sizes, 0)
    width = left + columns * (tile_width + GAP) - GAP
    figure = new_figure(1)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    size = LETTER * 72 * PAGE_WIDTH / width  # in points
    y: float = GAP  # room for control points above the first row
    for heading, tiles in sections:
        if beside:
            axes.text(0, y + tile_height / 2, heading, size=1.1 * size, va="center")
        elif heading:
            y += HEADING
            axes.text(0, y - GAP, heading, size=1.2 * size)
        if not tiles:
            axes.text(
                left, y + tile_height / 2, "no crops", size=size, va="center", color=MUTED, style="italic"
            )
            y += tile_height + GAP
        for start in range(0, len(tiles), columns):
            row = tiles[start : start + columns]
            for column, tile in enumerate(row):
                _draw(axes, tile, left + column * (tile_width + GAP), y, size)
            y += tile_height + LINE * max(len(tile.lines) for tile in row) + GAP
    axes.set(xlim=(0, width), ylim=(y, 0))
    axes.set_axis_off()
    figure.set_figheight(PAGE_WIDTH * y / width)
    return figure


def _draw(axes: Axes, tile: Tile, x: float, y: float, size: float) -> None:
    height, width = tile.size
    axes.imshow(tile.image, extent=(x, x + width, y + height, y), aspect="auto", interpolation="bicubic")
    axes.add_patch(Rectangle((x, y), width, height, fill=False, color="0.75", linewidth=0.3, clip_on=False))
    if tile.points is not None:
        for row in tile.point_places() + np.array([x, y]):
            axes.plot(*row.T, "o-", color=ACCENT, markersize=3, mec="black", mew=0.4, lw=0.7, clip_on=False)
    for number, line in enumerate(tile.lines, 1):
        _write(axes, line, x, y + height + number * LINE - 1.5, size, width)


def _write(axes: Axes, line: Line, x: float, y: float, size: float, room: float) -> None:
    """Centred under the crop, and shrunk if it would be wider."""
    runs = [
        ("".join(span.text for span in spans), colour)
        for colour, spans in itertools.groupby(line, lambda span: span.colour)
    ]
    widths = [_width(text) for text, _ in runs]
    shrink = room / max(sum(widths), room)
    x += (room - shrink * sum(widths)) / 2
    for (text, colour), width in zip(runs, widths, strict=True):
        axes.text(x, y, "", size=shrink * size, color=colour or "black").set(**lettering(text, MONO))
        x += shrink * width


def _width(text: str) -> float:
    return LETTER * sum(1 if unicodedata.east_asian_width(c) in "WF" else ADVANCE for c in text)
