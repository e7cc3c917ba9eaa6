"""Users' text in figures: any installed font that has a character draws it, and no glyph is missing."""

import functools
from typing import Any

from matplotlib import font_manager

SANS, MONO = "DejaVu Sans", "DejaVu Sans Mono"
NO_GLYPH = "\N{WHITE SQUARE}"


@functools.cache
def _installed() -> dict[str, str | int]:
    """Each family, and a weight that it has: asking for another makes matplotlib warn."""
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    regular_last = sorted(upright, key=lambda font: font.weight in (400, "normal"))
    weights = {font.name: font.weight for font in regular_last}
    # These have glyphs at code points that are not theirs, or a placeholder at every one.
    unfit = ("cm", "STIXNonUnicode", "Last Resort")
    return {name: weights[name] for name in sorted(weights) if not name.startswith(unfit)}


@functools.cache
def _code_points(family: str) -> frozenset[int]:
    path = font_manager.findfont(font_manager.FontProperties(family=[family], weight=_installed()[family]))
    return frozenset(font_manager.get_font(path).get_charmap())


@functools.cache
def _family_with(character: str, preferred: str) -> str | None:
    families = [preferred, SANS, *_installed()] if character.isprintable() else []
    return next((family for family in families if ord(character) in _code_points(family)), None)


def lettering(text: str, preferred: str = SANS) -> dict[str, Any]:
    """The properties of a matplotlib `Text` that shows `text`, with a box where no font has the character."""
    families = [_family_with(character, preferred) for character in text]
    return {
        "text": "".join(c if family else NO_GLYPH for c, family in zip(text, families, strict=True)),
        "family": list(dict.fromkeys([preferred, *filter(None, families)])),
        "parse_math": False,
    }
