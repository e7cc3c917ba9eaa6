"""Training curves: losses, the confident ratio and validation accuracy."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from strcr.training.run import Run
from strcr.workbench.style import SUPERVISED, distinct_colours, new_figure

PANELS = {
    "supervised": "Supervised loss",
    "consistency": "Consistency loss",
    "confident_ratio": "Confident ratio",
    "validation_accuracy": "Validation accuracy (%)",
}


def training_curves(runs: Mapping[str, Run]) -> Figure:
    figure = new_figure(2.6)
    panels = figure.subplots(1, len(PANELS), sharex=True)
    colours = distinct_colours({name: run.config for name, run in runs.items()})
    for name, run in runs.items():
        log = pd.DataFrame(run.metrics, columns=["step", *PANELS]).set_index("step")
        for axes, column in zip(panels, PANELS, strict=True):
            values, colour = log[column].dropna(), colours[name]
            if column == "validation_accuracy":
                axes.plot(values, color=colour, marker="o", markersize=3, label=name)
            else:
                axes.plot(values, color=colour, alpha=0.2, linewidth=0.6)
                axes.plot(values.rolling(1 + len(values) // 15, 1, center=True).mean(), color=colour)
    for axes, title in zip(panels, PANELS.values(), strict=True):
        axes.set(title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        if not any(len(line.get_xydata()) for line in axes.lines):
            axes.set_yticks([])
            axes.text(0.5, 0.5, "none logged", color=SUPERVISED, ha="center", transform=axes.transAxes)
    panels[2].set_ylim(0, 1)
    figure.legend(loc="outside lower center", ncols=min(len(runs), 5))
    return figure
