"""A study's tables."""

from math import nan

import pandas as pd

from strcr.data.folder import POOLED
from strcr.evaluation.statistics import mean_and_range
from strcr.workbench.studies.paper import SCALE, Reported
from strcr.workbench.studies.study import Arm, Study
from strcr.workbench.tables import WHOLE_TEXT_KEY, whole_text_columns


def show_results(study: Study, paper: Reported | None = None) -> None:
    """Accuracy on each benchmark, differences from the reference arm, and the paper's numbers."""
    show, reference = study.notebook.table, study.reference
    notes = " ".join(
        [
            f"Word accuracy in percent, with each set's size. {_key(study)}",
            *reference.results[0].pooling_notes,
        ]
    )
    show(_by_benchmark(study), "benchmarks", notes)
    caption = f"Pooled scores in percent, and points over “{reference.name}”. {_key(study)} {study.scope}"
    arms = study.arms.values()
    summary = pd.DataFrame(_figures(arm, reference, POOLED) for arm in arms)
    if len(study.seeds) > 1:
        summary.insert(3, "SD over seeds", [arm.by_seed.std(ddof=1) for arm in arms])
        gains = [mean_and_range(list(arm.by_seed - reference.by_seed)) for arm in arms]
        summary["range over seeds"] = [None, *(gain.interval for gain in gains[1:])]
    if paper:
        summary["paper's accuracy"] = [paper.pooled.get(name, nan) for name in study.arms]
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
    """A row for each arm on each benchmark and, if there are several, with each seed."""
    arms = list(study.arms.values())
    scopes = [(name, arms, name) for name in study.reference.scores]
    if len(study.seeds) > 1:
        by_seed = zip(study.seeds, *(arm.each_seed() for arm in arms), strict=True)
        scopes += [(f"{POOLED}, seed {seed}", seed_arms, POOLED) for seed, *seed_arms in by_seed]
    table = pd.DataFrame(
        {"set": title, "n": arm.scores[name].n} | _figures(arm, compared[0], name)
        for title, compared, name in scopes
        for arm in compared
    )
    caption = f"Scores in percent, and points over “{study.reference.name}”. {_key(study)} {study.scope}"
    study.notebook.table(table, "benchmarks", caption)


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
        | whole_text_columns(arm.scores[POOLED], prefix=f"{POOLED} ")
        for arm in study.arms.values()
    )


def _key(study: Study) -> str:
    return f"Accuracy is under protocol {study.reference.results[0].protocol}. {WHOLE_TEXT_KEY}"


def _figures(arm: Arm, reference: Arm, test_set: str) -> dict[str, object]:
    score, gain = arm.scores[test_set], arm.over(reference, test_set)
    return {
        "arm": arm.name,
        "accuracy": score.accuracy.value,
        "95% interval": score.accuracy.interval,
        **whole_text_columns(score),
        "1-NED": score.one_minus_ned.value,
        "difference": nan if arm is reference else gain.value,
        "paired interval": nan if arm is reference else gain.interval,
    }
