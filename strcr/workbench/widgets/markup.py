"""Tiles as HTML. Small inline images redraw in milliseconds, where a figure takes a second."""

import io
from collections.abc import Sequence
from importlib.resources import files

import pandas as pd
from PIL import Image

from strcr.workbench import tables
from strcr.workbench.style import ACCENT, WRONG, data_url, text
from strcr.workbench.views.tiles import MUTED, Line, Section, Tile

STYLE = f"<style>{(files(__package__) / 'widgets.css').read_text()}</style>"
CLASSES = {MUTED: "strcr-muted", WRONG: "strcr-wrong"}  # by which a dark theme recolours them


def paragraph(content: str) -> str:
    return f'<p style="line-height:1.4;margin:6px 0">{text(content)}</p>'


def table(content: pd.DataFrame) -> str:
    """In the class that gives it the look of JupyterLab's own tables."""
    return f'<div class="jp-RenderedHTMLCommon" style="width:fit-content">{tables.to_html(content)}</div>'


def sections(parts: Sequence[Section], zoom: float = 1.4) -> str:
    markup = ""
    for heading, tiles in parts:
        row = "".join(_tile(tile, zoom) for tile in tiles) or "<i>no crops</i>"
        markup += (
            f'<b>{text(heading)}</b><div style="display:flex;flex-wrap:wrap;gap:10px;padding:8px">{row}</div>'
        )
    return markup


def _tile(tile: Tile, zoom: float) -> str:
    png = io.BytesIO()
    Image.fromarray(tile.image).save(png, "png", compress_level=1)
    source = data_url("image/png", png.getvalue())
    return (
        f'<div style="width:{zoom * tile.room:.0f}px;max-width:100%;'
        'font:13px/1.3 monospace;text-align:center">'
        f'<div style="width:{tile.size[1] / tile.room:.1%};margin:auto;position:relative">'
        f'<img src="{source}" alt="crop" style="display:block;width:100%;outline:1px solid #8884">'
        f"{_points(tile)}</div>{''.join(map(_line, tile.lines))}</div>"
    )


def _points(tile: Tile) -> str:
    if tile.points is None:
        return ""
    (height, width), places = tile.size, tile.point_places().reshape(-1, 2)
    circles = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="1.3"/>' for x, y in places)
    return (
        f'<svg viewBox="0 0 {width:g} {height:g}" fill="{ACCENT}" stroke="black" stroke-width="0.3" '
        f'style="position:absolute;left:0;top:0;width:100%;overflow:visible">{circles}</svg>'
    )


def _line(line: Line) -> str:
    spans = "".join(
        f'<span class="{CLASSES.get(colour, "")}" style="color:{colour}">{text(content)}</span>'
        if colour
        else text(content)
        for content, colour in line
    )
    return f'<div style="white-space:pre-wrap;overflow-wrap:anywhere">{spans}</div>'
