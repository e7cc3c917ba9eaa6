"""The run browser: any two runs, by their settings, their scores and the crops on which they differ."""

import ipywidgets
import pandas as pd

from strcr.evaluation.paired import BROKEN, FIXED
from strcr.run_list import method_of
from strcr.training.run import Run
from strcr.workbench.tables import score_columns
from strcr.workbench.views.comparison import Comparison, obstacle
from strcr.workbench.views.differences import differences
from strcr.workbench.views.runs import RunList
from strcr.workbench.views.tiles import shorten
from strcr.workbench.widgets import markup
from strcr.workbench.widgets.panel import Panel

SHOWN = 6  # fixed crops, and as many broken ones


def run_browser(runs: RunList) -> Panel:
    def render(first: Run, second: Run) -> str:
        named = {"first": first, "second": second}
        ours, theirs = (score_columns(runs.scores[run]) for run in named.values())
        rows = [
            ("run", *(run.name for run in named.values())),
            ("method", *(method_of(run.config) for run in named.values())),
            ("scored on", *("simulated" if run.simulated else "real" for run in named.values())),
            *((title, value, theirs[title]) for title, value in ours.items()),
            *((name, *values) for name, values in differences(first, second).items()),
        ]
        overview = markup.table(pd.DataFrame(rows, columns=["", *named]))
        if first == second:
            return overview + markup.paragraph("Choose two different runs.")
        if reason := obstacle(first, second):
            return overview + markup.paragraph(f"These accuracies cannot be compared: {reason}.")
        comparison = Comparison(named, runs.data)
        scores = markup.table(comparison.table()) + markup.paragraph(" ".join(comparison.findings()))
        if not comparison.has_images:
            return overview + scores + markup.paragraph("To see crops, set `data` to the data of these runs.")
        crops = markup.sections([comparison.section(change, SHOWN, seed=0) for change in (FIXED, BROKEN)])
        key = markup.paragraph("Under each: the label, the first reading, the second.")
        return overview + scores + crops + key

    def summary(run: Run) -> str:
        accuracy = f"{runs.scores[run].accuracy.value:.1f}%{' simulated' * run.simulated}"
        return f"{run.name} · {accuracy} · {shorten(runs.describe(run), 70)}"

    options = [(summary(run), run) for run in runs.scores]
    first, second = (
        ipywidgets.Dropdown(options=options, value=run, description=name, layout={"width": "50em"})
        for name, run in (("First", runs.reference), ("Second", runs.second))
    )
    return Panel(render, simulated=False, first=first, second=second)  # each run is marked on its own
