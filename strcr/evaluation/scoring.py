"""Scores per set and pooled. Every crop stays in the denominator, and is pooled once."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from strcr.config import PAPER_SIZE, Size
from strcr.data.crops import Crops, CropSet, chunks, pieces
from strcr.data.folder import POOLED
from strcr.data.leaks import pixel_hash
from strcr.data.stored_set import StoredSet
from strcr.evaluation.protocols import normalise, resolve_protocol, similarity
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.statistics import Estimate, bounded_mean, proportion
from strcr.portable.words import Word, is_unreadable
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
    repeated: bool = False  # another set has the same image, and is the one that is pooled

    @property
    def correct(self) -> bool:
        return self.similarity == 1 and not self.problem

    @property
    def edits(self) -> int:
        """The edit distance between the whole texts. A reading with a problem counts as empty."""
        text = "" if self.problem else self.text
        return Levenshtein.distance(normalise(self.label, "exact"), normalise(text, "exact"))


@dataclass(frozen=True)
class Score:
    """Figures are percentages."""

    name: str
    n: int
    accuracy: Estimate
    one_minus_ned: Estimate
    unreadable: int
    exact_match: Estimate
    character_error_rate: float  # all edits over all characters of the labels, so it can pass 100

    @classmethod
    def of(cls, name: str, *seeds: Sequence[Outcome]) -> "Score":
        """Of one model's outcomes, or the mean of several seeds on the same crops."""
        outcomes, n = [outcome for seed in seeds for outcome in seed], len(seeds[0])
        similarities = np.reshape([0 if each.problem else each.similarity for each in outcomes], (-1, n))
        edits = [outcome.edits for outcome in outcomes]
        exact = sum(not (count or outcome.problem) for count, outcome in zip(edits, outcomes, strict=True))
        characters = sum(len(normalise(outcome.label, "exact")) for outcome in outcomes)
        return cls(
            name,
            n,
            proportion(sum(outcome.correct for outcome in outcomes) / len(seeds), n).percent(),
            bounded_mean(similarities.mean(0)).percent(),
            sum(is_unreadable(outcome.problem) for outcome in outcomes) // len(seeds),
            proportion(exact / len(seeds), n).percent(),
            100 * sum(edits) / max(characters, 1),
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "accuracy": self.accuracy.value,
            "accuracy_interval": self.accuracy[1:],
            "exact_match": self.exact_match.value,
            "exact_match_interval": self.exact_match[1:],
            "character_error_rate": self.character_error_rate,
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
        return by_set | {POOLED: [outcome for outcome in self.outcomes if not outcome.repeated]}

    @cached_property
    def sets(self) -> list[Score]:
        return [Score.of(name, outcomes) for name, outcomes in self.by_set.items() if name != POOLED]

    @cached_property
    def pooled(self) -> Score:
        return Score.of(POOLED, self.by_set[POOLED])

    @property
    def repeated(self) -> int:
        return len(self.outcomes) - len(self.by_set[POOLED])

    @property
    def pooling_notes(self) -> list[str]:
        """A sentence if the sets overlap, and otherwise none."""
        note = f"Pooling counts a crop once, and leaves out {self.repeated:,} that another set has too."
        return [note] if self.repeated else []

    def rescored(self) -> "Results":
        """Stored readings by today's rule: earlier releases dropped some letters outside ASCII."""
        outcomes = [
            each
            if each.problem or (each.label + each.text).isascii()
            else each._replace(similarity=similarity(each.label, each.text, self.protocol))
            for each in self.outcomes
        ]
        return Results(self.protocol, outcomes)

    def as_json(self) -> dict[str, Any]:
        sets = {score.name: score.as_json() for score in self.sets}
        return {
            "protocol": self.protocol,
            "sets": sets,
            POOLED: self.pooled.as_json(),
            "repeated": self.repeated,
        }

    def write_readings(self, file: BinaryIO) -> None:
        file.writelines(json.dumps(outcome._asdict()).encode() + b"\n" for outcome in self.outcomes)

    def __str__(self) -> str:
        scores = [*self.sets, self.pooled]
        width = max(len(score.name) for score in scores)
        row = f"{{:<{width}}} {{:>9}}  {{:>21}}  {{:>13}}  {{:>6}}  {{:>21}}{{}}".format
        lines = [row("set", "n", "accuracy % (95% CI)", "exact match %", "CER %", "1-NED % (95% CI)", "")]
        for score in scores:
            accuracy, ned = (
                "{:.1f} ({:.1f}-{:.1f})".format(*e) for e in (score.accuracy, score.one_minus_ned)
            )
            exact, errors = f"{score.exact_match.value:.1f}", f"{score.character_error_rate:.1f}"
            note = f"  {score.unreadable:,} unreadable, counted as wrong" if score.unreadable else ""
            lines.append(row(score.name, f"{score.n:,}", accuracy, exact, errors, ned, note))
        return "\n".join([*lines, *self.pooling_notes, f"protocol: {self.protocol}"])


def parse_outcomes(lines: bytes) -> list[Outcome]:
    """As `write_readings` wrote them. Anything else raises ValueError or TypeError."""
    return [Outcome(**json.loads(line)) for line in lines.splitlines() if line.strip()]


def protocol_for(protocol: str, charset: str | None, sets: Iterable[CropSet]) -> str:
    """The protocol under which a model with that charset is scored on those sets."""
    return resolve_protocol(protocol, charset, map(_labels, sets))


def _labels(crop_set: CropSet) -> Iterator[str]:
    if isinstance(crop_set, StoredSet):  # which has them without decoding an image
        return (label or "" for piece in pieces(len(crop_set)) for label in crop_set.labels(piece))
    return (label for crops in chunks(crop_set) for label in crops.labels)


def evaluate(recognizer: Recognizer, sets: Mapping[str, CropSet], protocol: str = "auto") -> Results:
    protocol = protocol_for(protocol, recognizer.description.charset, sets.values())
    return score_readings(recognizer.read_crops, sets, protocol, recognizer.image_size)


def score_readings(
    read: Callable[[Crops], list[Word]], sets: Mapping[str, CropSet], protocol: str, size: Size = PAPER_SIZE
) -> Results:
    """`read` is given every crop once, in order."""
    outcomes: list[Outcome] = []
    hashes: list[bytes | None] = []
    with progress_bar("scoring", sum(map(len, sets.values())), "crop") as bar:
        for name, crop_set in sets.items():
            first = len(outcomes)
            for crops in chunks(crop_set, size):
                for label, (text, confidence, problem, *_) in zip(crops.labels, read(crops), strict=True):
                    score = 0.0 if is_unreadable(problem) else similarity(label, text, protocol)
                    outcomes.append(
                        Outcome(name, len(outcomes) - first, label, text, confidence, score, problem)
                    )
                hashes += _pixel_hashes(crops) if len(sets) > 1 else [None] * len(crops)
                bar.update(len(crops))
    return Results(protocol, _mark_repeats(outcomes, hashes))


def _pixel_hashes(crops: Crops) -> list[bytes | None]:
    """Of decoded pixels, so that neither the container nor the label matters. Broken images have none."""
    return [None if row in crops.problems else pixel_hash(image) for row, image in enumerate(crops.images)]


def _mark_repeats(outcomes: list[Outcome], hashes: list[bytes | None]) -> list[Outcome]:
    """An image is pooled from the largest set that has it, so that adding a subset changes no figure."""
    sizes = Counter(outcome.set for outcome in outcomes)
    places = zip(outcomes, hashes, strict=True)
    smallest_first = sorted((sizes[each.set], each.set, image) for each, image in places if image)
    pooled_from: dict[bytes | None, str] = {image: name for _, name, image in smallest_first}
    return [
        each if pooled_from.get(image, each.set) == each.set else each._replace(repeated=True)
        for each, image in zip(outcomes, hashes, strict=True)
    ]
