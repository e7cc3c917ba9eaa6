"""Accuracy against one setting as lines, and against two as a heat map."""

import itertools
from collections.abc import Mapping
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from strcr.errors import StrcrError
from strcr.evaluation.statistics import Estimate
from strcr.workbench.studies.arm import Arm
from strcr.workbench.studies.axis import ValueAxis
from strcr.workbench.studies.figures import ACCURACY, PAPER_COLOURS, PAPER_TITLE, about_seed_marks, one_legend
from strcr.workbench.studies.paper import Reported
from strcr.workbench.studies.study import Study
from strcr.workbench.studies.variants import value_name
from strcr.workbench.style import ACCENT, RIGHT, distinct_colours, new_figure

Lines = dict[str, dict[Any, Arm]]  # by their names: the arm at each value


def show_sweep(
    study: Study, setting: str, paper: Reported | None = None, pseudo_labels: bool = False, label: str = ""
) -> None:
    """`sweep_figure`, with a caption that says what it holds."""
    figure = sweep_figure(study, setting, paper, pseudo_labels, label)
    has_levels = len(study.varying(setting)) < len(study.arms)
    caption = (
        f"Accuracy{' and pseudo-labels' * pseudo_labels} by {label or setting.replace('_', ' ')}. "
        f"Bars{' and bands' * has_levels} are {study.intervals}.{about_seed_marks(study)}"
    )
    if pseudo_labels:
        caption += " Those of pseudo-labels are over validation crops alone."
    if paper:
        caption += f" The last panel is the paper's ({paper.source}), on axes of its own."
    study.show_figure(figure, setting, caption)


def sweep_figure(
    study: Study, setting: str, paper: Reported | None = None, pseudo_labels: bool = False, label: str = ""
) -> Figure:
    """Accuracy against a setting. With `pseudo_labels`, also how many are kept and how many are right."""
    lines, label = _lines(study, setting), label or setting.replace("_", " ")
    axis = ValueAxis(value for line in lines.values() for value in line)
    figure = new_figure(3.1, width=9 if paper or pseudo_labels else 5)
    panels = list(figure.subplots(1, 1 + pseudo_labels + bool(paper), squeeze=False)[0])
    _measured(panels[0], study, setting, lines, axis)
    if pseudo_labels:
        _pseudo_labels(panels[1], lines, axis)
    for axes in panels[: 1 + pseudo_labels]:
        axis.draw(axes, label)
    if paper:
        _reported(panels[-1], paper, setting).draw(panels[-1], label)
    one_legend(figure, 5 if len(panels) > 1 else 3)
    return figure


def _lines(study: Study, setting: str) -> Lines:
    """A line for each kind of training, and for each value of whatever else sets its arms apart."""
    arms = study.varying(setting)
    apart = dict.fromkeys(
        name
        for one, other in itertools.combinations(arms, 2)
        if (_kind(one), _value(one, setting)) == (_kind(other), _value(other, setting))
        for name in (*one.settings, *other.settings)
        if _value(one, name) != _value(other, name)
    )
    lines: Lines = {}
    for arm in arms:
        parts = [f"{name} {value_name(_value(arm, name))}" for name in apart]
        is_plain = not parts or len({_kind(each) for each in arms}) > 1
        lines.setdefault(", ".join([_kind(arm)] * is_plain + parts), {})[_value(arm, setting)] = arm
    return lines


def _kind(arm: Arm) -> str:
    return "consistency" if arm.config.consistency else "supervised"


def _value(arm: Arm, setting: str) -> Any:
    return getattr(arm.config, setting)


def _measured(axes: Axes, study: Study, setting: str, lines: Lines, axis: ValueAxis) -> None:
    """An arm that does not vary the setting is a level across the panel."""
    levels = {name: arm for name, arm in study.arms.items() if setting not in arm.settings}
    firsts = {name: next(iter(line.values())) for name, line in lines.items()}
    colours = distinct_colours({arm.name: arm.config for arm in [*firsts.values(), *levels.values()]})
    for name, arm in levels.items():
        value, low, high = arm.accuracy()
        axes.axhline(value, color=colours[name], linestyle="--", label=name)
        axes.axhspan(low, high, color=colours[name], alpha=0.12, linewidth=0)
    for name, line in lines.items():
        _line(axes, axis, {at: arm.accuracy() for at, arm in line.items()}, colours[firsts[name].name], name)
        if len(study.seeds) > 1:
            marks = [(axis.places[at], seed) for at, arm in line.items() for seed in arm.by_seed()]
            axes.scatter(*zip(*marks, strict=True), marker="_", color="black", linewidth=0.8, zorder=3)
    axes.set(title="Measured here", ylabel=ACCURACY)


def _reported(axes: Axes, paper: Reported, setting: str) -> ValueAxis:
    """All of the paper's values, whichever the study has."""
    lines = paper.against(setting)
    if not (values := [value for line in lines.values() for value in line if value is not None]):
        raise StrcrError(f"These numbers of the paper ({paper.source}) are not by {setting}.")
    axis = ValueAxis(values)
    for kind, line in lines.items():
        if None in line:
            axes.axhline(line[None], color=PAPER_COLOURS[kind], linestyle="--", label=kind)
        else:
            points = {at: Estimate(value, value, value) for at, value in line.items()}
            _line(axes, axis, points, PAPER_COLOURS[kind], kind, mfc="white")
    axes.set(title=PAPER_TITLE, ylabel=ACCURACY)
    return axis


def _pseudo_labels(axes: Axes, lines: Lines, axis: ValueAxis) -> None:
    for line in lines.values():
        ratios = {at: ratio for at, arm in line.items() if (ratio := arm.confident_ratio) is not None}
        right = {at: estimate for at, arm in line.items() if (estimate := arm.pseudo_labels("right"))}
        _line(axes, axis, right, RIGHT, "right, of those kept (validation)")
        points = {at: Estimate(ratio, ratio, ratio) for at, ratio in ratios.items()}
        _line(axes, axis, points, ACCENT, "confident ratio (unlabeled)")
    axes.set(title="Pseudo-labels", ylabel="share (%)", ylim=(0, 102))


def _line(
    axes: Axes, axis: ValueAxis, points: Mapping[Any, Estimate], colour: ColorType, label: str, **marker: Any
) -> None:
    if points:
        places, values, lows, highs = zip(
            *sorted((axis.places[at], *points[at]) for at in points), strict=True
        )
        axes.plot(places, values, "o-", color=colour, label=label, ms=5, **marker)
        axes.vlines(places, lows, highs, color=colour, linewidth=1)


def show_grid(study: Study, rows: str, columns: str) -> None:
    """`grid_figure`, with a caption that says what it holds."""
    caption = (
        f"Word accuracy in percent by {rows} and {columns}, darker for higher. Bold cells are the highest "
        "and those that cannot be told apart from it, by paired 95% intervals that include seed noise."
    )
    study.show_figure(grid_figure(study, rows, columns), "grid", caption)


def grid_figure(study: Study, rows: str, columns: str) -> Figure:
    """A heat map of accuracy by two settings."""
    cells: dict[tuple[Any, Any], Arm] = {}
    for arm in study.varying(rows, columns):
        if (first := cells.setdefault((_value(arm, rows), _value(arm, columns)), arm)) is not arm:
            raise StrcrError(
                f"'{first.name}' and '{arm.name}' have the same {rows} and {columns}, and so one cell."
            )
    down, across = (list(ValueAxis(values).places) for values in zip(*cells, strict=True))
    accuracies = {place: arm.accuracy().value for place, arm in cells.items()}
    table = pd.DataFrame(
        [[accuracies.get((row, column), float("nan")) for column in across] for row in down],
        list(map(value_name, down)),
        list(map(value_name, across)),
    )
    best = max(cells.values(), key=lambda arm: arm.accuracy().value)
    _, low, high = best.accuracy()
    # The colours span at least an interval, so that noise does not look like a pattern.
    darkest, lightest = (
        max(accuracies.values()),
        min(*accuracies.values(), best.accuracy().value - (high - low)),
    )
    figure = new_figure(1 + 0.45 * len(down), width=min(1.6 + 0.85 * len(across), 9))
    axes = figure.subplots()
    sns.heatmap(table, vmin=lightest, vmax=darkest, cmap="Blues", cbar=False, linewidths=1, ax=axes)
    for (row, column), arm in cells.items():
        accuracy = accuracies[row, column]
        axes.text(
            across.index(column) + 0.5,
            down.index(row) + 0.5,
            f"{accuracy:.1f}",
            color="white" if accuracy - lightest > 0.6 * (darkest - lightest) else "black",
            weight="normal" if best.over(arm).sign else "bold",
            ha="center",
            va="center",
        )
    axes.set(xlabel=columns.replace("_", " "), ylabel=rows.replace("_", " "))
    axes.tick_params(length=0)
    axes.tick_params("y", labelrotation=0)
    return figure
