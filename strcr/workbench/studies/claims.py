"""Claims, and whether a study supports them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from strcr.evaluation.statistics import Estimate, mean_and_range, unpaired_difference
from strcr.workbench.studies import paper
from strcr.workbench.studies.study import Arm, Study

SUPPORTED, CONTRADICTED, NOT_RESOLVED = "supported", "contradicted", "not resolved"


@dataclass(frozen=True)
class Claim:
    """That one arm scores above another or, with `within`, no more than that many points from it."""

    text: str
    arm: str
    other: str
    within: float | None = None
    measure: Literal["accuracy", "kept", "right"] = "accuracy"  # the last two are of validation pseudo-labels
    paper: float | None = None  # the difference that the paper reports


def verdict(difference: Estimate, by_seed: Sequence[float], within: float | None = None) -> str:
    """A verdict needs the whole interval, and every seed, on one side."""
    low, high = min([difference.low, *by_seed]), max([difference.high, *by_seed])
    if within is None:
        return {1: SUPPORTED, -1: CONTRADICTED, 0: NOT_RESOLVED}[Estimate(difference.value, low, high).sign]
    if -within <= low and high <= within:
        return SUPPORTED
    return CONTRADICTED if low > within or high < -within else NOT_RESOLVED


def judge(study: Study, claims: Sequence[Claim]) -> pd.DataFrame:
    rows = []
    for claim in claims:
        row: dict[str, object] = {"claim": claim.text, "verdict": NOT_RESOLVED}
        if missing := [name for name in (claim.arm, claim.other) if name not in study.arms]:
            row["comparison"] = f"needs the arm '{missing[0]}'"
        elif difference := _difference(study.arms[claim.arm], study.arms[claim.other], claim.measure):
            pairs = zip(study.arms[claim.arm].each_seed(), study.arms[claim.other].each_seed(), strict=True)
            by_seed = [found.value for pair in pairs if (found := _difference(*pair, claim.measure))]
            row["verdict"] = verdict(difference, by_seed, claim.within)
            row["comparison"] = f"{claim.arm} − {claim.other}"
            row |= {"points": difference.value, "95% interval": difference.interval}
            if len(by_seed) > 1:
                row["range over seeds"] = mean_and_range(by_seed).interval
        else:
            row["comparison"] = "needs kept pseudo-labels on validation data"
        rows.append(row)
    table = pd.DataFrame(rows)
    table["paper's points"] = pd.Series([claim.paper for claim in claims], dtype=float)
    return table.dropna(axis="columns", how="all")


def _difference(arm: Arm, other: Arm, measure: str) -> Estimate | None:
    if measure == "accuracy":
        return arm.over(other)
    first, second = arm.pseudo_labels(measure), other.pseudo_labels(measure)
    return unpaired_difference(first, second) if first and second else None


def conclude(study: Study, claims: Sequence[Claim] = ()) -> None:
    """Show the finding, and a verdict on each claim."""
    reference, *others = study.arms.values()
    headline = f"“{reference.name}” reads {reference.accuracy().value:.1f}% of the test crops correctly."
    if others:
        best = max(others, key=lambda arm: arm.accuracy().value)
        which = f"The highest other arm, “{best.name}”," if len(others) > 1 else f"“{best.name}”"
        gain = best.over(reference).as_points
        headline += f" {which} reads {best.accuracy().value:.1f}%: a difference of {gain}."
    paragraphs = [headline]
    if start := study.warm_start():  # a difference could also come from the reference getting worse
        paragraphs.append(
            f"The warm start that “{reference.name}” continues reads {start.accuracy().value:.1f}%."
        )
    verdicts = judge(study, claims)
    for outcome in (SUPPORTED, CONTRADICTED, NOT_RESOLVED) if claims else ():
        if texts := list(verdicts["claim"][verdicts["verdict"] == outcome]):
            paragraphs.append(f"{outcome.capitalize()} at this scale: {'; '.join(texts)}.")
    study.notebook.finding(*paragraphs, study.scope)
    if claims:
        rule = "A claim is supported or contradicted only if the whole interval and every seed agree."
        scale = f" {paper.SCALE}" * any(claim.paper is not None for claim in claims)
        study.notebook.table(
            verdicts, "claims", f"Verdicts, with differences in percentage points. {rule}{scale}"
        )
