"""A study's tables."""

import pandas as pd

from strcr.data.folder import POOLED
from strcr.evaluation.statistics import mean_and_range
from strcr.workbench.studies.paper import SCALE, Reported
from strcr.workbench.studies.study import Arm, Study


def show_results(study: Study, paper: Reported | None = None) -> None:
    """Accuracy on each benchmark, differences from the reference arm, and the paper's numbers."""
    show, reference = study.notebook.table, study.reference
    protocol = reference.runs[0].results.protocol
    show(
        _by_benchmark(study),
        "benchmarks",
        f"Word accuracy in percent (protocol {protocol}), with each set's size.",
    )
    caption = f"Pooled scores in percent, and points over “{reference.name}”. {study.scope}"
    summary = pd.DataFrame([_summarise(arm, reference) for arm in study.arms.values()])
    if paper:
        summary["paper's accuracy"] = [paper.pooled.get(name, float("nan")) for name in study.arms]
        caption += f" The last column is the paper's ({paper.source}). {SCALE}"
    show(summary, "summary", caption)
    if paper and paper.by_set:
        rows = [(name, *scores, paper.pooled[name]) for name, scores in paper.by_set.items()]
        table = pd.DataFrame(rows, columns=["paper's arm", *paper.sets, POOLED])
        show(
            table,
            "paper",
            f"The paper's word accuracy in percent, not measured here ({paper.source}). {SCALE}",
        )


def show_benchmarks(study: Study) -> None:
    """For two arms: a row for each benchmark and, if there are several, each seed, with every interval."""
    first, second = study.arms.values()
    scopes = [(name, first, second, name) for name in first.scores]
    if len(study.seeds) > 1:
        pairs = zip(study.seeds, first.each_seed(), second.each_seed(), strict=True)
        scopes += [(f"{POOLED}, seed {seed}", one, other, POOLED) for seed, one, other in pairs]
    rows = []
    for title, one, other, name in scopes:
        row: list[object] = [title, one.scores[name].n]
        for score in (one.scores[name], other.scores[name]):
            row += [score.accuracy.value, score.accuracy.interval, score.one_minus_ned.value]
        gain = other.over(one, name)
        rows.append([*row, gain.value, gain.interval])
    per_arm = [title for arm in (first, second) for title in (arm.name, "95% interval", "1-NED")]
    table = pd.DataFrame(rows, columns=["set", "n", *per_arm, "difference", "95% interval"])
    protocol = first.runs[0].results.protocol
    study.notebook.table(
        table, "benchmarks", f"Word accuracy and 1-NED in percent (protocol {protocol}). {study.scope}"
    )


def pseudo_label_table(study: Study) -> pd.DataFrame:
    rows = []
    for arm in study.arms.values():
        if arm.config.consistency:
            row: dict[str, object] = {"arm": arm.name, "confident ratio": arm.confident_ratio}
            if kept := arm.pseudo_labels("kept"):
                row["validation crops kept"] = kept.value
            if right := arm.pseudo_labels("right"):
                row |= {"right, of those kept": right.value, "95% interval": right.interval}
            rows.append(row)
    return pd.DataFrame(rows)


def _by_benchmark(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {"arm": arm.name}
        | {f"{name} ({score.n:,})": score.accuracy.value for name, score in arm.scores.items()}
        for arm in study.arms.values()
    )


def _summarise(arm: Arm, reference: Arm) -> dict[str, object]:
    score, several = arm.scores[POOLED], len(arm.runs) > 1
    row = {"arm": arm.name, "accuracy": score.accuracy.value, "95% interval": score.accuracy.interval}
    if several:
        row["SD over seeds"] = float(arm.by_seed.std(ddof=1))
    row["1-NED"] = score.one_minus_ned.value
    gain = arm.over(reference)
    difference: dict[str, object] = {"difference": gain.value, "paired interval": gain.interval}
    if several:
        difference["range over seeds"] = mean_and_range(list(arm.by_seed - reference.by_seed)).interval
    return row | (dict.fromkeys(difference, float("nan")) if arm is reference else difference)
