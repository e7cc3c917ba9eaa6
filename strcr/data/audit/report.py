"""What an audit found, as objects, as JSON and as text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from strcr.data.audit.sets import TEST, file_of
from strcr.data.crops import CropSet

JSON_FORMAT = 1
SHOWN = 3  # examples in a line of text
LISTED = 20  # characters, and near-duplicate pairs


class Crop(NamedTuple):
    set: str
    number: int  # counted from 1, as in an LMDB's keys


class Pair(NamedTuple):
    crop: Crop
    original: Crop  # the first with these pixels, or the test crop
    likeness: float = 1.0


@dataclass
class SetAudit:
    crops: int
    lengths: Counter[int] = field(default_factory=Counter)  # of the labels
    outside_charset: Counter[str] = field(default_factory=Counter)
    rejected_rows: Counter[str] = field(default_factory=Counter)  # of a label file; not among the crops
    flagged: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # crops' numbers

    @property
    def length_range(self) -> str:
        if not self.lengths:
            return "–"
        lengths, counts = np.array(sorted(self.lengths.items())).T
        median = lengths[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        return f"{lengths[0]} to {lengths[-1]}, median {median}"


@dataclass
class Audit:
    sources: dict[str, CropSet] = field(repr=False)
    sets: dict[str, SetAudit]
    duplicates: list[Pair]
    conflicts: list[Pair]  # the same pixels under two labels
    leaks: list[Pair]  # a training crop and the test crop that it nearly is, the most alike first

    def leak_summary(self) -> str:
        tested = sum(found.crops for name, found in self.sets.items() if name.startswith(TEST))
        if not tested or all(name.startswith(TEST) for name in self.sets):
            return "Near-duplicates were not sought: that takes a data folder with test/ and training data."
        if not self.leaks:
            return f"No near-duplicate of the {tested:,} test crops was found in the training data."
        leaked = len({pair.original for pair in self.leaks})
        return (
            f"Test crops with a near-duplicate in the training data: {leaked:,} of {tested:,} "
            f"({leaked / tested:.2%}). They may inflate a score."
        )

    def problems(self, name: str) -> Iterator[tuple[str, int, str]]:
        """Of one set: each problem, how often it occurs, and examples."""
        for problem, numbers in self.sets[name].flagged.items():
            shown = (file_of(self.sources[name], number - 1) or f"#{number}" for number in numbers[:SHOWN])
            yield problem, len(numbers), ", ".join([*shown, *["…"] * (len(numbers) > SHOWN)])
        for reason, count in self.sets[name].rejected_rows.items():
            yield f"row left out, {reason}", count, ""

    def as_json(self) -> dict[str, Any]:
        def crop(name: str, number: int) -> dict[str, Any]:
            file = file_of(self.sources[name], number - 1)
            return {"set": name, "number": number} | ({"file": file} if file else {})

        def pairs(found: list[Pair]) -> list[dict[str, Any]]:
            return [{"crop": crop(*a), "original": crop(*b), "likeness": round(c, 4)} for a, b, c in found]

        sets = {
            name: {
                "crops": found.crops,
                "labeled": found.lengths.total(),
                "lengths": dict(sorted(found.lengths.items())),
                "outside_charset": dict(found.outside_charset.most_common()),
                "rejected_rows": dict(found.rejected_rows),
                "flagged": {key: [crop(name, n) for n in numbers] for key, numbers in found.flagged.items()},
            }
            for name, found in self.sets.items()
        }
        found = {"duplicates": self.duplicates, "conflicts": self.conflicts, "leaks": self.leaks}
        return {"format": JSON_FORMAT, "sets": sets} | {key: pairs(each) for key, each in found.items()}

    def __str__(self) -> str:
        lines = []
        for name, found in self.sets.items():
            labels = f"{found.lengths.total():,} labeled, lengths {found.length_range}"
            lines.append(f"{name}: {found.crops:,} crops, {labels if found.lengths else 'no labels'}")
            for problem, count, examples in self.problems(name):
                lines.append(f"{count:>9,}  {problem}{examples and ': '}{examples}")
            if found.outside_charset:
                lines.append(f"{'':11}the charset lacks {characters(found.outside_charset)}")
        lines += ["", self.leak_summary()]
        for pair in self.leaks[:LISTED]:
            lines.append(f"  {self._place(pair.crop)} ~ {self._place(pair.original)} ({pair.likeness:.3f})")
        if len(self.leaks) > LISTED:
            lines.append(f"  … --json lists all {len(self.leaks):,} pairs.")
        return "\n".join(lines)

    def _place(self, crop: Crop) -> str:
        return file_of(self.sources[crop.set], crop.number - 1) or f"{crop.set} #{crop.number}"


def characters(counts: Counter[str]) -> str:
    """The commonest, quoted so that a space or an invisible one can be seen."""
    listed = [f"{character!r} ({count:,})" for character, count in counts.most_common(LISTED)]
    return ", ".join(listed) + (f" and {len(counts) - LISTED:,} more" if len(counts) > LISTED else "")
