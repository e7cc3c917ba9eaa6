"""Arms of equal seconds. Each is a run of its own, with more or fewer steps and its whole schedule."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from strcr.errors import StrcrError
from strcr.training.run import Run
from strcr.workbench.studies.arm import Arm
from strcr.workbench.studies.figures import ACCURACY, one_legend
from strcr.workbench.studies.study import Study
from strcr.workbench.style import distinct_colours, new_figure

CLOSE_ENOUGH = 0.05  # an arm this near to the budget is not trained again
TOO_FAR = 0.15  # from the budget, beyond which a finding does not call the times equal


def at_equal_seconds(study: Study) -> Study:
    """The same arms, each with the steps that it can take in the time of the slowest."""
    timed = {name: _timed(study, arm) for name, arm in study.arms.items()}
    _refuse_mixed_hardware(list(timed.values()))
    budget = max(arm.seconds for arm in timed.values())
    steps = {
        name: steps_in(budget, arm)
        for name, arm in timed.items()
        if arm.seconds < (1 - CLOSE_ENOUGH) * budget
    }
    arms = {name: dict(arm.settings) for name, arm in study.arms.items()}
    return Study(study.notebook, arms, study.asked_seeds, study.trains, name="equal_seconds", steps=steps)


def with_equal_time(study: Study, arm: str = "supervised", other: str = "consistency") -> Study:
    """The study with one more arm, `ARM, equal time`: `arm` for as many seconds as `other` took."""
    pair = [_timed(study, study.arm(name)) for name in (arm, other)]
    _refuse_mixed_hardware(pair)
    name, steps = f"{arm}, equal time", steps_in(pair[1].seconds, pair[0])
    steps += steps == pair[0].config.steps  # two arms of a study are never one run
    arms = {each.name: dict(each.settings) for each in study.arms.values()} | {name: dict(pair[0].settings)}
    return Study(study.notebook, arms, study.asked_seeds, study.trains, name=study.name, steps={name: steps})


def _timed(study: Study, arm: Arm) -> Arm:
    """The lowest seed. Its times are stored, so neither a rerun nor further seeds change the steps."""
    return arm.each_seed()[study.seeds.index(min(study.seeds))]


def _refuse_mixed_hardware(arms: list[Arm]) -> None:
    machines = {arm.runs[0].manifest["hardware"]: arm.name for arm in arms}
    if len(machines) > 1:
        found = ", ".join(f"'{name}' on {hardware}" for hardware, name in machines.items())
        raise StrcrError(f"Seconds on different hardware do not compare: {found}. Set a `tag` to train anew.")


def steps_in(seconds: float, arm: Arm) -> int:
    """The steps with which the arm would take that long."""
    return max(arm.config.steps + round((seconds - arm.seconds) / _step_seconds(arm.runs[0])), 1)


def _step_seconds(run: Run) -> float:
    """Without the first step's setting up and the validations, which more steps do not add to."""
    log = run.metrics
    plain = [(old, new) for old, new in itertools.pairwise(log) if "validation_accuracy" not in new]
    seconds, steps = (sum(new[key] - old[key] for old, new in plain) for key in ("seconds", "step"))
    return seconds / steps if seconds else max(log[-1]["seconds"], 0.01) / log[-1]["step"]


def times_taken(study: Study, *names: str) -> str:
    """A sentence on how equal the seconds of these arms, or of all, turned out."""
    seconds = [study.arm(name).seconds for name in names or study.arms]
    least, most = min(seconds), max(seconds)
    caveat = ", so their times are far from equal" * (least < (1 - TOO_FAR) * most)
    return f"The arms of equal time took {least:,.1f} to {most:,.1f} seconds{caveat}."


def show_times(equal_steps: Study, equal_seconds: Study) -> None:
    """`time_figure`, with a caption that says what it holds."""
    figure = time_figure(equal_steps, equal_seconds)
    caption = (
        "Test accuracy by seconds of training, any warm start included: hollow at equal steps, and filled at "
        f"equal seconds. Each point is a finished run. Bars are {equal_seconds.intervals}."
    )
    if len(figure.axes) > 1:
        caption += " On the right, validation accuracy during the first seed's runs of equal seconds."
    equal_steps.show_figure(figure, "time", caption)


def time_figure(equal_steps: Study, equal_seconds: Study) -> Figure:
    has_validation = "validation_accuracy" in equal_seconds.reference.runs[0].metrics[-1]
    figure = new_figure(3.6, width=9 if has_validation else 5.5)
    panels = figure.subplots(1, 1 + has_validation, squeeze=False)[0]
    colours = distinct_colours({name: arm.config for name, arm in equal_steps.arms.items()})
    for name, arm in equal_seconds.arms.items():
        _both_lengths(panels[0], equal_steps.arm(name), arm, colours[name])
        if has_validation:
            first = arm.each_seed()[0]
            lines = [line for line in first.runs[0].metrics if "validation_accuracy" in line]
            seconds = [first.warm_seconds + line["seconds"] for line in lines]
            panels[1].plot(
                seconds, [line["validation_accuracy"] for line in lines], ".-", color=colours[name]
            )
    for axes, title in zip(panels, ["Test sets, when finished", "Validation set, in training"], strict=False):
        axes.set(title=title, xlabel="seconds", ylabel=ACCURACY)
    one_legend(figure, 6 if has_validation else 3)
    return figure


def _both_lengths(axes: Axes, short: Arm, long: Arm, colour: ColorType) -> None:
    seconds = [short.seconds, long.seconds]
    values, lows, highs = zip(short.accuracy(), long.accuracy(), strict=True)
    axes.vlines(seconds, lows, highs, color=colour, linewidth=0.8, alpha=0.6)
    axes.plot(seconds, values, "o:", color=colour, mfc="white", ms=7, markevery=[0])
    axes.plot(seconds[1], values[1], "o", color=colour, ms=4.5, label=long.name, zorder=3)
