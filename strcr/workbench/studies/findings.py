"""A study's finding. Its first paragraph answers the notebook's title, and stands for it in the index."""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean

from strcr.evaluation.verdict import Verdict
from strcr.training import verdict as start_model
from strcr.workbench.studies.arm import Arm
from strcr.workbench.studies.claims import NOT_TESTED, VERDICTS, Claim, Judgement, claims_table, judge
from strcr.workbench.studies.paper import SCALE, Reported
from strcr.workbench.studies.study import Study

MOST_NAMED = 4  # arms in one sentence
_ANSWERS = dict(zip(VERDICTS, ("Yes", "No", "Not resolved at this scale", "Not tested"), strict=True))


def conclude(
    study: Study,
    claims: Sequence[Claim] = (),
    answer: str | Sequence[Claim] = "",
    paper: Reported | None = None,
    among: Collection[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Show the finding, and a verdict on each claim.

    The finding opens with `answer`: a yes or no for one claim, the verdicts for several, or a text, which is
    by default the arms' `ranking`. `notes` qualify it. `among` names arms that parameters may leave out.
    """
    judgements = [judge(study, claim, among) for claim in claims]
    answered = [] if isinstance(answer, str) else [judge(study, claim, among) for claim in answer]
    if all(arm.is_same_start(study.reference) for arm in study.arms.values()):
        paragraphs = [
            "Nothing beat the start model on the validation set, so every arm kept it, and the arms cannot "
            f"be compared. It reads {_percent(study.reference)} of the test crops correctly."
        ]
    else:
        opening = answer if isinstance(answer, str) else _answer(study, answered)
        others = [each for each in judgements if each not in answered]
        paragraphs = [" ".join([opening or ranking(study), *notes]), *_sums(others), _start(study)]
    study.notebook.finding(*paragraphs, study.scope)
    if claims:
        table = claims_table(judgements, paper)
        rule = "A claim is supported or contradicted only if the whole interval is on one side."
        scale = f" {SCALE}" * ("paper's points" in table)
        study.show_table(table, "claims", f"Verdicts, with differences in percentage points. {rule}{scale}")


def ranking(study: Study, names: Iterable[str] | None = None) -> str:
    """Of these arms, or of all: the highest, its lead over the lowest, and those as good as it."""
    arms = study.arms.values() if names is None else map(study.arm, names)
    best, *others = sorted(arms, key=lambda arm: -arm.accuracy().value)
    if not others:
        return f"{_reads(best)}, and there is no other arm to compare it with."
    if all(best.is_same_start(arm) for arm in others):
        return f"{_quoted([best, *others])} all kept the start model, which reads {_percent(best)}."
    if others[-1].accuracy().value == best.accuracy().value:
        return f"{_quoted([best, *others])} each read {_percent(best)}."
    lowest, close = others[-1], [arm for arm in others if not best.over(arm).sign]
    lead = best.over(lowest).as_points
    if len(others) == 1:
        told = " The two cannot be told apart." * bool(close)
        return f"{_reads(best)} and “{lowest.name}” {_percent(lowest)}: {lead}.{told}"
    if not close:
        told = "is above all the others"
    elif len(close) == len(others):
        told = "cannot be told apart from any other"
    else:
        told = "cannot be told apart from " + (
            f"{len(close)} others" if close[MOST_NAMED:] else _quoted(close)
        )
    joint = "joint " * (others[0].accuracy().value == best.accuracy().value)
    return (
        f"“{best.name}” is the {joint}highest, at {_percent(best)}, and {told}. Its lead over the lowest, "
        f"“{lowest.name}”, is {lead}."
    )


def _percent(arm: Arm) -> str:
    return f"{arm.accuracy().value:.1f}%"


def _reads(arm: Arm) -> str:
    return f"“{arm.name}” reads {_percent(arm)}"


def _quoted(arms: Iterable[Arm]) -> str:
    return ", ".join(f"“{arm.name}”" for arm in arms)


def _answer(study: Study, judgements: Sequence[Judgement]) -> str:
    if len(judgements) != 1:
        return " ".join(_sums(judgements))
    [(claim, verdict, difference, obstacle)] = judgements
    if not difference:
        return f"{_ANSWERS[verdict]}: {obstacle}."
    if claim.measure != "accuracy":
        return f"{_ANSWERS[verdict]}: the difference in pseudo-labels is {difference.as_points}."
    arm, other = study.arms[claim.arm], study.arms[claim.other]
    return (
        f"{_ANSWERS[verdict]}: {_reads(arm)} of the test crops correctly and “{other.name}” "
        f"{_percent(other)}, a difference of {difference.as_points}."
    )


def _sums(judgements: Sequence[Judgement]) -> list[str]:
    """A sentence for each kind of verdict."""
    texts: dict[str, list[str]] = {verdict: [] for verdict in VERDICTS}
    for claim, verdict, difference, _ in judgements:
        texts[verdict].append(claim.text + (f" ({difference.value:+z.1f} points)" if difference else ""))
    return [
        f"{verdict.capitalize()}{' at this scale' * (verdict != NOT_TESTED)}: {'; '.join(claims)}."
        for verdict, claims in texts.items()
        if claims
    ]


def _start(study: Study) -> str:
    """Where the reference began, since a difference could also come from its getting worse."""
    reference, arms = study.reference, study.arms.values()
    sentences = [f"{_reads(reference)}."]
    if unstarted := [arm for arm in arms if not arm.config.start_from]:
        some = f"Only some arms have a start model, and {_quoted(unstarted)} trained from nothing."
        sentences.insert(0, "Every arm is trained from nothing." if len(unstarted) == len(arms) else some)
    if reference.config.start_from:
        against = start_model.judge(reference.runs[0], reference.config)
        if isinstance(against, Verdict):
            accuracy = against.sides[-2].results.pooled.accuracy.value  # under the run's hints, if it has any
            sentences.append(f"Its start model, {reference.config.start_from}, reads {accuracy:.1f}%.")
    if reference.warm_starts:
        accuracy = fmean(run.results.pooled.accuracy.value for run in reference.warm_starts)
        sentences.append(f"Its warm start reads {accuracy:.1f}%.")
    kept = [
        f"“{arm.name}”" + f" in {arm.starts_kept} of {len(arm.runs)} seeds" * (len(arm.runs) > 1)
        for arm in arms
        if arm.starts_kept
    ]
    if kept:
        sentences.append(
            f"Nothing beat the start on the validation set, so it is kept, for {', '.join(kept)}."
        )
    return " ".join(sentences)
