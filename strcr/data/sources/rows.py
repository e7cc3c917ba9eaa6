"""A row of a source, and the tally of rejected ones."""

from collections import Counter, defaultdict
from typing import NamedTuple

PLACES_SHOWN = 20
NO_NAME = "no image file name"


class Row(NamedTuple):
    number: int  # counted from 1
    image: str | bytes | None = None  # a path, or an encoded image
    label: str | None = None
    problem: str | None = None  # why the row is rejected
    unit: str = "line"  # what `number` counts

    @property
    def place(self) -> str:
        if self.unit == "file":
            return str(self.image)
        return f"{self.unit} {self.number}"


class Rejections:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, row: Row, reason: str) -> None:
        self.counts[reason] += 1
        if self.counts[reason] == 1 and isinstance(row.image, str) and row.unit != "file":
            self._places[reason].append(f"{row.place} ({row.image})")
        elif self.counts[reason] <= PLACES_SHOWN:
            self._places[reason].append(row.place)

    def __str__(self) -> str:
        return "\n".join(
            f"  {count:,} {reason}: {', '.join(self._places[reason])}"
            + (f" and {count - PLACES_SHOWN:,} more" if count > PLACES_SHOWN else "")
            for reason, count in self.counts.most_common()
        )
