"""A study's tables."""

from collections.abc import Mapping
from math import nan

import pandas as pd

from strcr.data.folder import POOLED
from strcr.workbench.studies.arm import Arm
from strcr.workbench.studies.benchmarks import groups, headings, usual_names
from strcr.workbench.studies.paper import SCALE, Reported
from strcr.workbench.studies.study import Study
from strcr.workbench.tables import WHOLE_TEXT_KEY, whole_text_columns


def show_results(study: Study, paper: Reported | None = None, reference: str | None = None) -> None:
    """The field's table, pooled scores with differences from a reference arm, and the paper's numbers."""
    base, arms = study.arm(reference) if reference else study.reference, study.arms.values()
    _show_fields_tables(study)
    summary = pd.DataFrame(_figures(arm, base, POOLED) | _cost(study, arm) for arm in arms)
    caption = f"Pooled scores in percent, and points over “{base.name}”. {_key(study)} {study.scope}"
    caption += f" {_about_seconds(study)}"
    if len(study.seeds) > 1:
        summary.insert(3, "SD over seeds", [arm.by_seed().std(ddof=1) for arm in arms])
    if paper and paper.pooled.keys() & study.arms:
        summary["paper's accuracy"] = [paper.pooled.get(name, nan) for name in study.arms]
        caption += f" The last column is the paper's ({paper.source}). {SCALE}"
    study.show_table(summary, "summary", caption)
    if paper and paper.by_set:
        _show_papers_table(study, paper)


def show_benchmarks(study: Study) -> None:
    """The field's table, then a row for each arm on each benchmark and, if there are several, each seed."""
    _show_fields_tables(study)
    arms, names = list(study.arms.values()), usual_names(set_sizes(study)) | {POOLED: POOLED}
    scopes = [(usual, arms, name) for name, usual in names.items()]
    if len(study.seeds) > 1:
        by_seed = zip(study.seeds, *(arm.each_seed() for arm in arms), strict=True)
        scopes += [(f"{POOLED}, seed {seed}", seed_arms, POOLED) for seed, *seed_arms in by_seed]
    table = pd.DataFrame(
        {"set": title, "n": arm.scores[name].n} | _figures(arm, compared[0], name)
        for title, compared, name in scopes
        for arm in compared
    )
    caption = f"Scores in percent, and points over “{study.reference.name}”. {_key(study)} {study.scope}"
    alone = " The rows of a single seed allow for seed noise as a study of one seed does."
    study.show_table(table, "scores", caption + alone * (len(study.seeds) > 1))


def pseudo_label_table(study: Study) -> pd.DataFrame:
    rows = []
    for arm in study.arms.values():
        if arm.config.consistency:
            row: dict[str, object] = {"arm": arm.name, "confident ratio": arm.confident_ratio}
            if kept := arm.pseudo_labels("kept"):
                row["validation crops kept"] = kept.value
            if right := arm.pseudo_labels("right"):
                row |= {"right, of those kept": right.value, "95% interval over crops": right.interval}
            rows.append(row)
    return pd.DataFrame(rows)


def set_sizes(study: Study) -> dict[str, int]:
    return {name: score.n for name, score in study.reference.scores.items() if name != POOLED}


def _show_fields_tables(study: Study) -> None:
    """A table for each group of benchmarks that papers average over, and one for any other sets."""
    sizes, arms = set_sizes(study), study.arms.values()
    titles, tables = headings(sizes), dict[str, tuple[list[dict[str, object]], str]]()
    for group in groups(sizes):
        rows = [
            _row(arm, {name: titles[name] for name in group.sizes})
            | {group.heading: group.average({name: arm.scores[name].accuracy.value for name in group.sizes})}
            for arm in arms
        ]
        tables[group.key] = rows, group.rule
    grouped = {name for group in groups(sizes) for name in group.sizes}
    if others := {name: title for name, title in titles.items() if name not in grouped}:
        others[POOLED] = f"{POOLED} ({study.reference.scores[POOLED].n:,})"
        rows = [_row(arm, others) | whole_text_columns(arm.scores[POOLED], f"{POOLED} ") for arm in arms]
        notes = ["Pooled scores are of all test sets.", *study.reference.results[0].pooling_notes]
        tables["others"] = rows, " ".join([*notes, WHOLE_TEXT_KEY])
    means = f", as means of {len(study.seeds)} seeds" * (len(study.seeds) > 1)
    opening = f"Word accuracy in percent under protocol {_protocol(study)}{means}, with each set's size."
    for place, (key, (rows, note)) in enumerate(tables.items()):
        table = pd.DataFrame(rows).assign(seconds=[_seconds(study, arm.seconds) for arm in arms])
        name = f"benchmarks_{key}" if place else "benchmarks"
        study.show_table(table, name, f"{opening} {note} {_about_seconds(study)}")


def _row(arm: Arm, titles: Mapping[str, str]) -> dict[str, object]:
    return {"arm": arm.name, **{title: arm.scores[name].accuracy.value for name, title in titles.items()}}


def _show_papers_table(study: Study, paper: Reported) -> None:
    [group], titles = groups(paper.sets), headings(paper.sets)
    table = pd.DataFrame(list(paper.by_set.values()), columns=list(paper.sets))[list(titles)]
    table = table.rename(columns=titles).assign(
        **{group.heading: [paper.pooled[arm] for arm in paper.by_set]}
    )
    table.insert(0, "paper's arm", list(paper.by_set))
    caption = f"The paper's word accuracy in percent, not measured here ({paper.source}). {SCALE}"
    study.show_table(table, "paper", caption)


def _seconds(study: Study, seconds: float) -> float:
    """Whole, unless the study is so short that tenths matter."""
    return round(seconds) if all(arm.seconds >= 10 for arm in study.arms.values()) else round(seconds, 1)


def _about_seconds(study: Study) -> str:
    arms, sentences = study.arms.values(), ["Seconds are those of training and validation."]
    warm = sorted({_seconds(study, arm.warm_seconds) for arm in arms if arm.warm_starts})
    if warm:
        span = f"{warm[0]:,}" + f" to {warm[-1]:,}" * (len(warm) > 1)
        sentences.append(f"They include an arm's whole warm start ({span} s), even if it is shared.")
    if any(arm.config.start_from for arm in arms):
        sentences.append("They leave out the training of the start model.")
    if any(arm.config.is_taught for arm in arms):
        sentences.append("They include a fixed teacher's one reading of the unlabeled crops.")
    if len({run.manifest["hardware"] for arm in arms for run in arm.runs}) > 1:
        sentences.append("The runs trained on different hardware, so their seconds do not compare.")
    return " ".join(sentences)


def _cost(study: Study, arm: Arm) -> dict[str, object]:
    differ = len({each.config.steps for each in study.arms.values()}) > 1
    return {**({"steps": arm.config.steps} if differ else {}), "seconds": _seconds(study, arm.seconds)}


def _protocol(study: Study) -> str:
    return study.reference.results[0].protocol


def _key(study: Study) -> str:
    return f"Accuracy is under protocol {_protocol(study)}. {WHOLE_TEXT_KEY}"


def _figures(arm: Arm, reference: Arm, test_set: str) -> dict[str, object]:
    score, gain = arm.scores[test_set], arm.over(reference, test_set)
    interval = "both kept the start" if arm.is_same_start(reference) else gain.interval_against(0)
    return {
        "arm": arm.name,
        "accuracy": score.accuracy.value,
        "95% interval": arm.accuracy(test_set).interval,
        **whole_text_columns(score),
        "1-NED": score.one_minus_ned.value,
        "difference": nan if arm is reference else float(gain.value),
        "paired interval": nan if arm is reference else interval,
    }
