"""A row of a source, the rows of a label file, and the tally of rejected ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

PLACES_SHOWN = 20
LONGEST_NAME = 500  # of what is shown: a faulty row may have anything in its name's place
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


class Listing(NamedTuple):
    """A label file's rows, with image names as written, and what its format says about them."""

    rows: Iterator[Row]
    column: str = "2"  # the name or number of the labels' column
    separator: str | None = None  # one that labels may hold unquoted, so that it can hide another column
    has_bare_names: bool = False  # without extensions
    columns: Sequence[str] = ()  # of a table: the names or numbers of all that could be asked for


class Rejections:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, row: Row, reason: str) -> None:
        self.counts[reason] += 1
        if self.counts[reason] == 1 and isinstance(row.image, str) and row.unit != "file":
            self._places[reason].append(f"{row.place} ({row.image[:LONGEST_NAME]})")
        elif self.counts[reason] <= PLACES_SHOWN:
            self._places[reason].append(row.place)

    def __str__(self) -> str:
        return "\n".join(
            f"  {count:,} {reason}: {', '.join(self._places[reason])}"
            + (f" and {count - PLACES_SHOWN:,} more" if count > PLACES_SHOWN else "")
            for reason, count in self.counts.most_common()
        )
