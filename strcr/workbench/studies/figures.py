"""A study's arms side by side. The paper's numbers always have a panel of their own."""

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from strcr.data.folder import POOLED
from strcr.workbench.studies.benchmarks import headings
from strcr.workbench.studies.paper import Reported
from strcr.workbench.studies.study import Study
from strcr.workbench.studies.tables import set_sizes
from strcr.workbench.style import CONSISTENCY, SUPERVISED, distinct_colours, new_figure
from strcr.workbench.views.forest import forest_plot

PAPER_TITLE = "The paper's (far larger scale)"
ACCURACY = "word accuracy (%)"
PAPER_COLOURS = {"supervised": SUPERVISED, "consistency": CONSISTENCY}


def one_legend(figure: Figure, columns: int = 5) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    columns = max(min(len(entries), columns), 1)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def about_seed_marks(study: Study) -> str:
    return " Black marks are single seeds." * (len(study.seeds) > 1)


def show_differences(study: Study, reference: str | None = None) -> None:
    caption = (
        f"Left: each arm's accuracy, with {study.intervals}. Right: its difference from "
        f"“{reference or study.reference.name}”, with paired 95% intervals that include seed noise."
    )
    study.show_figure(difference_figure(study, reference), "differences", caption + about_seed_marks(study))


def difference_figure(study: Study, reference: str | None = None) -> Figure:
    """Each arm's accuracy, and its paired difference from the reference arm (by default, the first)."""
    base = study.arm(reference) if reference else study.reference
    figure = new_figure(1.1 + 0.3 * len(study.arms))
    levels, differences = figure.subplots(1, 2, sharey=True)
    arms = list(study.arms.values())
    names, configs = list(study.arms), [arm.config for arm in arms]
    forest_plot(levels, names, configs, [arm.accuracy() for arm in arms])
    forest_plot(differences, names, configs, [arm.over(base) for arm in arms])
    if len(study.seeds) > 1:
        for row, arm in enumerate(arms):
            for axes, values in ((levels, arm.by_seed()), (differences, arm.by_seed() - base.by_seed())):
                axes.scatter(values, [row] * len(values), marker="|", color="black", linewidth=0.8, zorder=3)
    differences.axvline(0, color="black", linewidth=0.6)
    levels.set(title="Pooled over the test crops", xlabel=ACCURACY)
    differences.set(title=f"Difference from “{base.name}”", xlabel="points")
    return figure


def benchmark_figure(study: Study, paper: Reported | None = None) -> Figure:
    """Accuracy on each benchmark, with a bar for each arm."""
    sets, arms = headings(set_sizes(study)) | {POOLED: POOLED}, study.arms.values()
    panels = {
        "Measured here": [(sets[name], arm.name, *arm.accuracy(name)) for arm in arms for name in sets],
    }
    if paper:
        titles = headings(paper.sets) | {POOLED: POOLED}
        reported = {
            arm: dict(zip(paper.sets, scores, strict=True)) | {POOLED: paper.pooled[arm]}
            for arm, scores in paper.by_set.items()
        }
        panels[PAPER_TITLE] = [
            (title, arm, scores[name], scores[name], scores[name])
            for arm, scores in reported.items()
            for name, title in titles.items()
        ]
    colours = PAPER_COLOURS | distinct_colours({arm.name: arm.config for arm in arms})
    figure = new_figure(1.3 + 0.18 * max(map(len, panels.values())), width=9 if paper else 6)
    for axes, (title, rows) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        table = pd.DataFrame(rows, columns=["set", "arm", "accuracy", "low", "high"])
        palette = dict(zip(table["arm"].unique(), sns.color_palette("pastel"), strict=False)) | colours
        sns.barplot(
            table, x="accuracy", y="set", hue="arm", palette=palette, saturation=1, errorbar=None, ax=axes
        )
        centres = [bar.get_y() + bar.get_height() / 2 for bars in axes.containers for bar in bars]
        axes.hlines(centres, table["low"], table["high"], color="black", linewidth=0.8)
        for centre, value, high in zip(centres, table["accuracy"], table["high"], strict=True):
            axes.text(high + 1, centre, f"{value:.1f}", va="center", size=7)
        axes.set(title=title, xlabel=ACCURACY, ylabel="", xlim=(0, 106))
        axes.legend().remove()
    one_legend(figure, 3)
    return figure
