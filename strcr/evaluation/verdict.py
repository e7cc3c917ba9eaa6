"""Whether one recognizer is better than another on the same test crops, in figures and in sentences."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from strcr.data.crops import evenly_spaced
from strcr.data.folder import POOLED
from strcr.evaluation.paired import BROKEN, FIXED, Pair, accuracy_gain, pairs_by_set
from strcr.evaluation.scoring import Outcome, Results
from strcr.evaluation.statistics import Estimate
from strcr.evaluation.threshold import FEWEST_CROPS, PRECISION, Threshold, has_confidences, lowest_threshold

EXAMPLES = 5
_RELATIONS = {1: "is more accurate than", -1: "is less accurate than", 0: "cannot be told apart from"}


class Side(NamedTuple):
    name: str  # as it stands in a sentence
    results: Results

    @property
    def threshold(self) -> Threshold | None:
        return lowest_threshold(self.results.by_set[POOLED])


class Verdict:
    """The last side against the first. One between them, such as the first with hints, splits the gain.

    All were scored under one protocol. `notes` are what a reader must know first.
    """

    def __init__(self, sides: Sequence[Side], notes: Sequence[str] = ()) -> None:
        self.sides = [Side(name, _pooled_like(results, sides[-1].results)) for name, results in sides]
        self.before, *self._between, self.after = self.sides
        self.protocol, self.notes = self.after.results.protocol, notes

    @cached_property
    def by_set(self) -> dict[str, list[Pair]]:
        return pairs_by_set(self.before.results, self.after.results)

    def having(self, change: str, test_set: str = POOLED) -> list[Pair]:
        return [pair for pair in self.by_set[test_set] if pair.change == change]

    def gain(self, test_set: str = POOLED) -> Estimate:
        return accuracy_gain([self.before.results], [self.after.results], test_set)

    def examples(self, change: str) -> list[Pair]:
        pairs = self.having(change)
        return [pairs[at] for at in evenly_spaced(len(pairs), EXAMPLES)]

    def conclusion(self) -> str:
        old, new, gain = self.before.results.pooled, self.after.results.pooled, self.gain()
        return (
            f"On {new.n:,} test crops {self.after.name} {_RELATIONS[gain.sign]} {self.before.name}: "
            f"{new.accuracy.value:.1f}% against {old.accuracy.value:.1f}%, {gain.as_points}. "
            f"It fixes {len(self.having(FIXED)):,} and newly breaks {len(self.having(BROKEN)):,}."
        )

    def findings(self) -> list[str]:
        steps = [
            f"From {first.name} to {second.name}: {_gain(first, second).as_points}."
            for side in self._between
            for first, second in ((self.before, side), (side, self.after))
        ]
        return [
            *self.notes,
            self.conclusion(),
            *steps,
            *self.after.results.pooling_notes,
            *self._thresholds(),
        ]

    def _thresholds(self) -> list[str]:
        lines, kept = [], []
        for side in (self.before, self.after):
            if not has_confidences(side.results.outcomes):
                lines.append(f"There are no confidences of {side.name}, and so no threshold.")
            elif not (found := side.threshold):
                lines.append(f"No confidence threshold gives {side.name} {PRECISION}% precision.")
            else:
                kept.append(found.kept)
                lines.append(
                    f"For {PRECISION}% precision, {side.name} needs a confidence of {found.confidence} or "
                    f"more. That keeps {found.kept:,} of the crops ({found.share:.1f}%), with "
                    f"{found.precision.value:.1f}% right {found.precision.interval}."
                )
        if kept:
            too_few = (
                f" Fewer than {FEWEST_CROPS} kept crops cannot show {PRECISION}%, even if all are right."
            )
            lines.append(
                "A threshold is chosen on these same crops, so expect less precision on new ones."
                + too_few * (min(kept) < FEWEST_CROPS)
            )
        return lines

    def as_json(self) -> dict[str, Any]:
        def side_json(side: Side) -> dict[str, Any]:
            threshold, gain = side.threshold, _gain(self.before, side)
            figures = {"name": side.name, "threshold": threshold and threshold.as_json()}
            return figures | ({} if side is self.before else _gain_json(gain)) | side.results.as_json()

        def changes(name: str) -> dict[str, Any]:
            counts = {"fixed": len(self.having(FIXED, name)), "broken": len(self.having(BROKEN, name))}
            return _gain_json(self.gain(name)) | counts

        return {
            "protocol": self.protocol,
            "sides": list(map(side_json, self.sides)),
            "sets": {name: changes(name) for name in self.by_set if name != POOLED},
            POOLED: changes(POOLED),
            "examples": {
                key: [
                    {
                        "set": new.set,
                        "crop": new.crop,
                        "label": new.label,
                        "before": old.text,
                        "after": new.text,
                    }
                    for old, new, _ in self.examples(change)
                ]
                for key, change in (("fixed", FIXED), ("broken", BROKEN))
            },
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        title = f"protocol {self.protocol}"
        width = max(len(title), *(len(side.name) for side in self.sides))
        row = f"{{:<{width}}}  {{:>21}}  {{:>13}}  {{:>6}}".format
        lines = [row(title, "accuracy % (95% CI)", "exact match %", "CER %")]
        for name, results in self.sides:
            score = results.pooled
            accuracy = "{:.1f} ({:.1f}-{:.1f})".format(*score.accuracy)
            lines.append(
                row(name, accuracy, f"{score.exact_match.value:.1f}", f"{score.character_error_rate:.1f}")
            )
        if len(sets := self.after.results.sets) > 1:
            lines += ["Difference by set:", *(f"  {s.name}: {self.gain(s.name).as_points}" for s in sets)]
        for change in (FIXED, BROKEN):
            if examples := self.examples(change):
                lines.append(f"{change.capitalize()}, {len(examples)} of {len(self.having(change)):,}:")
                lines += [
                    f"  {new.set}#{new.crop + 1} {new.label!r}: {_shown(old)} -> {_shown(new)}"
                    for old, new, _ in examples
                ]
        return "\n".join([*lines, "", *self.findings()])


def _pooled_like(results: Results, other: Results) -> Results:
    """Repeats are found on resized pixels, on which models of two image sizes might disagree."""
    repeated = {(each.set, each.crop) for each in other.outcomes if each.repeated}
    outcomes = [each._replace(repeated=(each.set, each.crop) in repeated) for each in results.outcomes]
    return Results(results.protocol, outcomes)


def _gain(before: Side, after: Side) -> Estimate:
    return accuracy_gain([before.results], [after.results])


def _gain_json(gain: Estimate) -> dict[str, Any]:
    return {"gain": gain.value, "gain_interval": gain[1:]}


def _shown(outcome: Outcome) -> str:
    return f"({outcome.problem})" if outcome.problem else repr(outcome.text)
