"""Sections of tiles as a figure. Lengths are in pixels of a crop of the paper's size."""

import itertools
import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from strcr.config import HEIGHT, WIDTH
from strcr.workbench.style import ACCENT, PAGE_WIDTH, new_figure
from strcr.workbench.views.lettering import MONO, lettering
from strcr.workbench.views.tiles import MUTED, Line, Section, Tile

GAP, MARGIN, HEADING = 7, 88, 19
LETTER, LINE = 10.0, 12  # font size, and the distance between lines
ADVANCE = 0.602  # of DejaVu Sans Mono, in font sizes


def in_rows(tiles: Sequence[Tile], columns: int) -> list[list[Tile]]:
    """Each row is as wide as `columns` crops of the paper's size, so wider crops come fewer to a row."""
    rows: list[list[Tile]] = []
    free = 0.0
    for tile in tiles:
        if tile.room + GAP > free + 1e-6:
            rows.append([])
            free = columns * (WIDTH + GAP)
        rows[-1].append(tile)
        free -= tile.room + GAP
    return rows


def gallery(sections: Sequence[Section], columns: int = 8, beside: bool = False) -> Figure:
    """Headings stand above their tiles, or `beside` them."""
    left = MARGIN if beside else 0
    width = left + max([columns * (WIDTH + GAP) - GAP, *(t.room for _, tiles in sections for t in tiles)])
    figure = new_figure(1)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    size = LETTER * 72 * PAGE_WIDTH / width  # in points
    y: float = GAP  # room for control points above the first row
    for heading, tiles in sections:
        if beside:
            axes.text(0, y + HEIGHT / 2, heading, size=1.1 * size, va="center")
        elif heading:
            y += HEADING
            axes.text(0, y - GAP, heading, size=1.2 * size)
        if not tiles:
            axes.text(left, y + HEIGHT / 2, "no crops", size=size, va="center", color=MUTED, style="italic")
            y += HEIGHT + GAP
        for row in in_rows(tiles, columns):
            x: float = left
            for tile in row:
                _draw(axes, tile, x, y, size)
                x += tile.room + GAP
            y += HEIGHT + LINE * max(len(tile.lines) for tile in row) + GAP
    axes.set(xlim=(0, width), ylim=(y, 0))
    axes.set_axis_off()
    figure.set_figheight(PAGE_WIDTH * y / width)
    return figure


def _draw(axes: Axes, tile: Tile, x: float, y: float, size: float) -> None:
    height, width = tile.size
    for number, line in enumerate(tile.lines, 1):
        _write(axes, line, x, y + height + number * LINE - 1.5, size, tile.room)
    x += (tile.room - width) / 2
    axes.imshow(tile.image, extent=(x, x + width, y + height, y), aspect="auto", interpolation="bicubic")
    axes.add_patch(Rectangle((x, y), width, height, fill=False, color="0.75", linewidth=0.3, clip_on=False))
    if tile.points is not None:
        for row in tile.point_places() + np.array([x, y]):
            axes.plot(*row.T, "o-", color=ACCENT, markersize=3, mec="black", mew=0.4, lw=0.7, clip_on=False)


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
