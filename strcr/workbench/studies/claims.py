"""Claims, and whether a study supports them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from strcr.config import check_names
from strcr.errors import StrcrError
from strcr.evaluation.statistics import Estimate
from strcr.workbench.studies.paper import Reported
from strcr.workbench.studies.study import Study
from strcr.workbench.studies.variants import SUPERVISED, sweep

VERDICTS = ("supported", "contradicted", "not resolved", "not tested")
SUPPORTED, CONTRADICTED, NOT_RESOLVED, NOT_TESTED = VERDICTS


@dataclass(frozen=True)
class Claim:
    """That one arm scores above another or, with `within`, no more than that many points from it."""

    text: str
    arm: str
    other: str
    within: float | None = None
    measure: Literal["accuracy", "kept", "right"] = "accuracy"  # the last two are of validation pseudo-labels
    paper: float | None = None  # the difference that the paper reports, where no `Reported` has both arms

    def __post_init__(self) -> None:
        check_names("measure", [self.measure], ("accuracy", "kept", "right"))
        if self.within is not None and not self.within > 0:
            raise StrcrError(f"within must be a number of points above 0, not {self.within}.")


class Judgement(NamedTuple):
    claim: Claim
    verdict: str
    difference: Estimate | None = None
    obstacle: str = ""  # why it is not tested


def verdict(difference: Estimate, within: float | None = None) -> str:
    """A verdict needs the whole interval on one side."""
    if within is None:
        return {1: SUPPORTED, -1: CONTRADICTED, 0: NOT_RESOLVED}[difference.sign]
    if -within <= difference.low and difference.high <= within:
        return SUPPORTED
    return CONTRADICTED if difference.low > within or difference.high < -within else NOT_RESOLVED


def judge(study: Study, claim: Claim, among: Collection[str] = ()) -> Judgement:
    """A claim may name an arm that did not run: `supervised`, a swept setting's value, or one of `among`."""
    missing = [name for name in (claim.arm, claim.other) if name not in study.arms]
    unknown = [name for name in missing if not _is_another_value(study, name)]
    check_names("arm", unknown, dict.fromkeys([*study.arms, *among, *SUPERVISED]))
    if missing:
        return Judgement(claim, NOT_TESTED, obstacle=f"“{missing[0]}” did not run")
    arm, other = study.arms[claim.arm], study.arms[claim.other]
    if arm is other:
        return Judgement(claim, NOT_TESTED, obstacle=f"it needs another arm beside “{arm.name}”")
    if claim.measure == "accuracy" and arm.is_same_start(other):
        return Judgement(claim, NOT_TESTED, obstacle="both arms kept the start model")
    found = arm.over(other) if claim.measure == "accuracy" else arm.pseudo_labels_over(other, claim.measure)
    if not found:
        return Judgement(claim, NOT_TESTED, obstacle="it needs kept pseudo-labels on validation data")
    return Judgement(claim, verdict(found, claim.within), found)


def _is_another_value(study: Study, name: str) -> bool:
    """Whether `sweep` or `grid` would give an arm this name, for settings that the study varies."""
    varied = {setting for arm in study.arms.values() for setting in arm.settings}
    parts = {part: part.partition(" ") for part in name.split(", ")}
    with suppress(StrcrError):
        return all(key in varied and part in sweep(key, [value]) for part, (key, _, value) in parts.items())
    return False


def claims_table(judgements: Sequence[Judgement], paper: Reported | None = None) -> pd.DataFrame:
    rows = []
    for claim, outcome, difference, obstacle in judgements:
        row: dict[str, object] = {"claim": claim.text, "verdict": outcome, "comparison": obstacle}
        if difference:
            of = "" if claim.measure == "accuracy" else f", pseudo-labels {claim.measure}"
            marks = (0,) if claim.within is None else (-claim.within, claim.within)
            row["comparison"] = f"{claim.arm} − {claim.other}{of}"
            row |= {"points": difference.value, "95% interval": difference.interval_against(*marks)}
        rows.append(row)
    table = pd.DataFrame(rows)
    table["paper's points"] = pd.Series([_reported(each.claim, paper) for each in judgements], dtype=float)
    return table.dropna(axis="columns", how="all")


def _reported(claim: Claim, paper: Reported | None) -> float | None:
    if paper and claim.paper is None and claim.measure == "accuracy":
        return paper.difference(claim.arm, claim.other)
    return claim.paper
