"""A study's figures. The paper's numbers always have a panel of their own."""

from collections.abc import Callable, Mapping

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from strcr.data.folder import POOLED
from strcr.evaluation.statistics import Estimate
from strcr.workbench.studies.paper import Reported
from strcr.workbench.studies.study import Arm, Study
from strcr.workbench.style import ACCENT, RIGHT, distinct_colours, method_colour, method_name, new_figure
from strcr.workbench.views.forest import forest_plot

PAPER_TITLE = "The paper's (far larger scale)"
ACCURACY = "word accuracy (%)"


def sweep_figure(
    study: Study, setting: str, paper: Reported | None = None, pseudo_labels: bool = False, label: str = ""
) -> Figure:
    """Accuracy against a setting. With `pseudo_labels`, also how many are kept and how many are right."""
    figure = new_figure(3.1, width=9 if paper or pseudo_labels else 5)
    panels = list(figure.subplots(1, 1 + pseudo_labels + bool(paper), squeeze=False, sharex=True)[0])
    _against(panels[0], study, setting, Arm.accuracy)
    panels[0].set(title="Measured here", ylabel=ACCURACY)
    if len(study.seeds) > 1:
        for arm in study.arms.values():
            if setting in arm.settings:
                places = [_place(arm, setting)] * len(arm.runs)
                panels[0].scatter(
                    places, arm.by_seed, marker="_", color="black", linewidth=0.8, zorder=3, label="one seed"
                )
    if pseudo_labels:
        _pseudo_labels(panels[1], study, setting)
    if paper:
        reported = {name: Estimate(value, value, value) for name, value in paper.pooled.items()}
        _against(panels[-1], study, setting, lambda arm: reported.get(arm.name), hollow=True)
        panels[-1].set(title=PAPER_TITLE, ylabel=ACCURACY)
    places = list(
        dict.fromkeys(_place(arm, setting) for arm in study.arms.values() if setting in arm.settings)
    )
    for axes in panels:
        axes.set_xlabel(label or setting.replace("_", " "))
        axes.margins(x=0.08)
    if all(isinstance(place, float) for place in places):
        panels[0].set_xticks(places, [f"{place:g}" for place in places])
    _one_legend(figure)
    return figure


def _one_legend(figure: Figure) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=max(min(len(entries), 5), 1))


def _place(arm: Arm, setting: str) -> float | str:
    value = getattr(arm.config, setting)
    return float(value) if type(value) in (int, float) else str(value)


def _against(
    axes: Axes, study: Study, setting: str, measure: Callable[[Arm], Estimate | None], hollow: bool = False
) -> None:
    """A line a method. An arm that does not vary the setting is a level across the panel."""
    lines: dict[tuple[str, str], dict[float | str, Estimate]] = {}
    for arm in study.arms.values():
        if (estimate := measure(arm)) is None:
            continue
        colour = method_colour(arm.config)
        if setting in arm.settings:
            lines.setdefault((colour, method_name(arm.config)), {})[_place(arm, setting)] = estimate
        else:
            axes.axhline(estimate.value, color=colour, linestyle="--", label=arm.name)
            axes.axhspan(estimate.low, estimate.high, color=colour, alpha=0.12, linewidth=0)
    for (colour, method), points in lines.items():
        _line(axes, points, colour, method, hollow)


def _line(
    axes: Axes, points: Mapping[float | str, Estimate], colour: str, label: str, hollow: bool = False
) -> None:
    places = list(points)
    values, lows, highs = zip(*points.values(), strict=True)
    marker = {"marker": "o", "ms": 5, "mfc": "white" if hollow else colour, "mec": colour}
    sns.lineplot(
        x=places, y=values, color=colour, label=label, legend=False, errorbar=None, ax=axes, **marker
    )
    axes.vlines(places, lows, highs, color=colour, linewidth=1)


def _pseudo_labels(axes: Axes, study: Study, setting: str) -> None:
    arms = {_place(arm, setting): arm for arm in study.arms.values() if arm.config.consistency}
    ratios = {place: Estimate(*[arm.confident_ratio or 0] * 3) for place, arm in arms.items()}
    right = {place: estimate for place, arm in arms.items() if (estimate := arm.pseudo_labels("right"))}
    if right:
        _line(axes, right, RIGHT, "right, of those kept (validation)")
    _line(axes, ratios, ACCENT, "confident ratio (unlabeled)")
    axes.set(title="Pseudo-labels", ylabel="share (%)", ylim=(0, 102))


def difference_figure(study: Study, reference: str | None = None) -> Figure:
    """Each arm's accuracy, and its paired difference from the reference arm (by default, the first)."""
    base = study.arms.get(reference or "", study.reference)
    figure = new_figure(1.1 + 0.3 * len(study.arms))
    levels, differences = figure.subplots(1, 2, sharey=True)
    arms = list(study.arms.values())
    names, configs = list(study.arms), [arm.config for arm in arms]
    gains = [arm.over(base) if arm is not base else Estimate(0, 0, 0) for arm in arms]
    forest_plot(levels, names, configs, [arm.accuracy() for arm in arms])
    forest_plot(differences, names, configs, gains)
    if len(study.seeds) > 1:
        for row, arm in enumerate(arms):
            for axes, values in ((levels, arm.by_seed), (differences, arm.by_seed - base.by_seed)):
                axes.scatter(values, [row] * len(values), marker="|", color="black", linewidth=0.8, zorder=3)
    differences.axvline(0, color="black", linewidth=0.6)
    levels.set(title="Pooled over the test crops", xlabel=ACCURACY)
    differences.set(title=f"Difference from “{base.name}”", xlabel="points")
    return figure


def benchmark_figure(study: Study, paper: Reported | None = None) -> Figure:
    """Accuracy on each benchmark, with a bar for each arm."""
    sets = study.reference.scores
    ours = [(name, arm.name, *arm.scores[name].accuracy) for arm in study.arms.values() for name in sets]
    colours = distinct_colours({name: arm.config for name, arm in study.arms.items()})
    panels = {"Measured here": ours}
    if paper:
        panels[PAPER_TITLE] = [
            (name, arm, value, value, value)
            for arm, scores in paper.by_set.items()
            for name, value in [*sorted(zip(paper.sets, scores, strict=True)), (POOLED, paper.pooled[arm])]
        ]
    figure = new_figure(1.3 + 0.36 * max(len(sets), 7 * bool(paper)), width=9 if paper else 6)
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
    _one_legend(figure)
    return figure
