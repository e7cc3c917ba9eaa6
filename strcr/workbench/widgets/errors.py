"""The error browser: the test crops of two runs, filtered and a page at a time."""

import math

import ipywidgets
import pandas as pd

from strcr.evaluation.paired import BOTH_RIGHT, BOTH_WRONG, BROKEN, FIXED
from strcr.workbench.views.comparison import Comparison
from strcr.workbench.views.mistakes import LONG, word_length
from strcr.workbench.views.samples import pick
from strcr.workbench.views.tiles import Section, note
from strcr.workbench.widgets import markup
from strcr.workbench.widgets.panel import Panel

PAGE = 18
BROWSED = 100_000  # crops; filtering more would not keep up with typing


def error_browser(comparison: Comparison, simulated: bool) -> Panel:
    first, second = comparison.names
    *names, _pooled = comparison.by_set
    every_pair = [pair for name in names for pair in comparison.by_set[name]]  # each set is browsed whole
    pairs = pick(every_pair, BROWSED, seed=0)
    crops = pd.DataFrame(
        {
            "set": after.set,
            "change": change,
            "length": word_length(after, comparison.protocol),
            "confidence": after.confidence,
            "words": f"{after.label}\n{before.text}\n{after.text}".casefold(),
        }
        for before, after, change in pairs
    )
    total = f"{len(pairs):,}{' sampled' * (len(pairs) < len(every_pair))} crops"

    key = markup.paragraph(
        f"Under each crop: the label, the {first} reading, the {second} reading and its confidence, "
        "then the set and the crop's number in it."
    )

    def render(
        changes: tuple[str, ...],
        test_sets: tuple[str, ...],
        search: str,
        length: tuple[int, int],
        confidence: tuple[float, float],
        page: int,
    ) -> str:
        chosen = crops[
            crops["change"].isin(changes)
            & crops["set"].isin(test_sets)
            & crops["length"].between(*length)
            & crops["confidence"].between(*confidence)
        ]
        rows = chosen.index[chosen["words"].str.contains(search.casefold(), regex=False)]
        pager.max = max(math.ceil(len(rows) / PAGE), 1)
        shown = [pairs[row] for row in rows[(pager.value - 1) * PAGE :][:PAGE]]
        tiles = [
            tile._replace(
                lines=[*tile.lines, note(f"{after.confidence:.2f}"), note(f"{after.set} {after.crop + 1}")]
            )
            for tile, (_, after, _) in zip(comparison.tiles(shown), shown, strict=True)
        ]
        heading = f"{len(rows):,} of {total} match. Page {pager.value} of {pager.max}."
        return markup.sections([Section(heading, tiles)]) + key

    outcomes = {
        f"wrong in {second}": (BROKEN, BOTH_WRONG),
        f"wrong in {first}": (FIXED, BOTH_WRONG),
        **{change: (change,) for change in (FIXED, BROKEN, BOTH_WRONG, BOTH_RIGHT)},
        "all": (FIXED, BROKEN, BOTH_WRONG, BOTH_RIGHT),
    }
    sets = [("all sets", tuple(names)), *((name, (name,)) for name in names)]
    filters = {
        "changes": ipywidgets.Dropdown(options=outcomes, description="Outcome"),
        "test_sets": ipywidgets.Dropdown(options=sets, description="Set"),
        "search": ipywidgets.Text(description="Text", placeholder="in the label or a reading"),
        "length": ipywidgets.IntRangeSlider(value=(0, LONG), min=0, max=LONG, description="Length"),
        "confidence": ipywidgets.FloatRangeSlider(
            value=(0, 1), max=1, step=0.1, readout_format=".1f", description="Confidence"
        ),
    }
    pager = ipywidgets.BoundedIntText(1, min=1, description="Page")
    for control in filters.values():
        control.observe(lambda _change: setattr(pager, "value", 1), "value")
    return Panel(render, simulated, **filters, page=pager)
