"""A row for each run, with an estimate and its interval in the colour of the run's method."""

from matplotlib.axes import Axes

from strcr.config import Config
from strcr.evaluation.statistics import Estimate
from strcr.workbench.style import method_colour
from strcr.workbench.views.lettering import lettering


def forest_plot(axes: Axes, names: list[str], configs: list[Config], estimates: list[Estimate]) -> None:
    for row, (config, (value, low, high)) in enumerate(zip(configs, estimates, strict=True)):
        axes.plot([low, value, high], [row] * 3, "o-", markevery=[1], ms=5, color=method_colour(config))
    labels = [lettering(name) for name in names]
    ticks = axes.set_yticks(range(len(names)), [label["text"] for label in labels])
    for tick, label in zip(ticks, labels, strict=True):
        tick.label1.set(**label)
    axes.set(ylim=(len(names) - 0.5, -0.5), axisbelow=True)
    axes.grid(axis="y", color="0.92")
