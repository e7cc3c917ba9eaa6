"""Word accuracy and 1-NED, per set and pooled. Every crop stays in the denominator."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from strcr.data.crops import CropSet, chunks
from strcr.data.folder import POOLED
from strcr.evaluation.protocols import resolve_protocol, similarity
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.statistics import Estimate, bounded_mean, proportion
from strcr.progress import progress_bar


class Outcome(NamedTuple):
    """How one crop was read."""

    set: str
    crop: int  # its place in the set, from 0
    label: str
    text: str
    confidence: float
    similarity: float
    problem: str | None

    @property
    def correct(self) -> bool:
        return self.similarity == 1


@dataclass(frozen=True)
class Score:
    """Figures are percentages."""

    name: str
    n: int
    accuracy: Estimate
    one_minus_ned: Estimate
    unreadable: int

    @classmethod
    def of(cls, name: str, *seeds: Sequence[Outcome]) -> "Score":
        """Of one model's outcomes, or the mean of several seeds on the same crops."""
        outcomes, n = [outcome for seed in seeds for outcome in seed], len(seeds[0])
        similarities = np.mean([[outcome.similarity for outcome in seed] for seed in seeds], axis=0)
        return cls(
            name,
            n,
            proportion(sum(outcome.correct for outcome in outcomes) / len(seeds), n).percent(),
            bounded_mean(similarities).percent(),
            sum(outcome.problem is not None for outcome in outcomes) // len(seeds),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "accuracy": self.accuracy.value,
            "accuracy_interval": self.accuracy[1:],
            "one_minus_ned": self.one_minus_ned.value,
            "one_minus_ned_interval": self.one_minus_ned[1:],
            "unreadable": self.unreadable,
        }


@dataclass(frozen=True)
class Results:
    protocol: str
    outcomes: list[Outcome]

    @cached_property
    def by_set(self) -> dict[str, list[Outcome]]:
        """The outcomes of each set and, last, those that are pooled."""
        by_set: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            by_set.setdefault(outcome.set, []).append(outcome)
        return by_set | {POOLED: self.outcomes}

    @cached_property
    def sets(self) -> list[Score]:
        return [Score.of(name, outcomes) for name, outcomes in self.by_set.items() if name != POOLED]

    @cached_property
    def pooled(self) -> Score:
        return Score.of(POOLED, self.by_set[POOLED])

    def as_json(self) -> dict[str, Any]:
        sets = {score.name: score.as_json() for score in self.sets}
        return {"protocol": self.protocol, "sets": sets, POOLED: self.pooled.as_json()}

    def write_readings(self, file: BinaryIO) -> None:
        file.writelines(json.dumps(outcome._asdict()).encode() + b"\n" for outcome in self.outcomes)

    def __str__(self) -> str:
        scores = [*self.sets, self.pooled]
        width = max(len(score.name) for score in scores)
        lines = [f"{'set':<{width}} {'n':>9}  {'accuracy % (95% CI)':>21}  {'1-NED % (95% CI)':>21}"]
        for score in scores:
            accuracy, ned = (
                "{:.1f} ({:.1f}-{:.1f})".format(*e) for e in (score.accuracy, score.one_minus_ned)
            )
            note = f"  {score.unreadable:,} unreadable, counted as wrong" if score.unreadable else ""
            lines.append(f"{score.name:<{width}} {score.n:>9,}  {accuracy:>21}  {ned:>21}{note}")
        return "\n".join([*lines, f"protocol: {self.protocol}"])


def evaluate(recognizer: Recognizer, sets: Mapping[str, CropSet], protocol: str = "auto") -> Results:
    protocol = resolve_protocol(protocol, recognizer.model.architecture.charset)
    outcomes: list[Outcome] = []
    with progress_bar("scoring", sum(map(len, sets.values())), "crop") as bar:
        for name, crop_set in sets.items():
            first = len(outcomes)
            for crops in chunks(crop_set, recognizer.image_size):
                for label, (text, confidence, problem, *_) in zip(
                    crops.labels, recognizer.read_crops(crops), strict=True
                ):
                    score = 0.0 if problem else similarity(label, text, protocol)
                    outcomes.append(
                        Outcome(name, len(outcomes) - first, label, text, confidence, score, problem)
                    )
                bar.update(len(crops))
    return Results(protocol, outcomes)
