"""The field's benchmarks: their usual names and order, and the groups over which papers average."""

import re
from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

# In their usual order, with the ways in which their folders are spelt.
SPELLINGS = {
    "IIIT5k": "iiit(5k)?(words?)?",
    "SVT": "svt",
    "IC03": "ic(dar)?(20)?03",
    "IC13": "ic(dar)?(20)?13",
    "IC15": "ic(dar)?(20)?15",
    "SVTP": "svtp(erspective)?",
    "CUTE80": "cute(80)?|ct80",
    "Curve": "curved?",
    "Multi-Oriented": "multioriented",
    "Artistic": "artistic",
    "Contextless": "contextless",
    "Salient": "salient",
    "Multi-Words": "multiwords?",
    "General": "general",
}
UNION14M = list(SPELLINGS)[-7:]
_SIX = {"IIIT5k": 3000, "SVT": 647, "IC13": 857, "IC15": 1811, "SVTP": 645, "CUTE80": 288}
SIX_BENCHMARKS = {"1015_2077": _SIX | {"IC13": 1015, "IC15": 2077}, "857_1811": _SIX}


class Group(NamedTuple):
    key: str
    sizes: dict[str, int]  # by the sets' own names
    is_weighted: bool

    @property
    def heading(self) -> str:
        return f"average ({sum(self.sizes.values()):,})" if self.is_weighted else "mean"

    @property
    def rule(self) -> str:
        if self.is_weighted:
            return "The average is total right over total crops."
        return "The mean is the plain mean of the seven sets, as is usual for Union14M-Benchmark."

    def average(self, accuracies: Mapping[str, float]) -> float:
        weights = list(self.sizes.values()) if self.is_weighted else None
        return fmean([accuracies[name] for name in self.sizes], weights)


def usual_names(sizes: Mapping[str, int]) -> dict[str, str]:
    """Each set's name in papers, in their order. Other sets follow under their own names."""
    known = {name: usual for name, size in sizes.items() if (usual := _benchmark(name, size))}
    if not set(UNION14M) <= set(known.values()):  # alone, such ordinary words may name a user's own sets
        known = {name: usual for name, usual in known.items() if usual not in UNION14M}
    uses = Counter((usual, sizes[name]) for name, usual in known.items())
    ordered = sorted(known, key=lambda name: (list(SPELLINGS).index(known[name]), sizes[name]))
    names = {name: known[name] if uses[known[name], sizes[name]] == 1 else name for name in ordered}
    return names | {name: name for name in sizes if name not in known}


def headings(sizes: Mapping[str, int]) -> dict[str, str]:
    """`usual_names` with the sizes, which tell the two IC13 and the two IC15 apart."""
    return {name: f"{usual} ({sizes[name]:,})" for name, usual in usual_names(sizes).items()}


def _benchmark(name: str, size: int) -> str | None:
    bare = re.sub(r"[\W_]|union14m|u14m|benchmark|lmdb|test", "", name.lower())
    matches = (usual for usual, spelt in SPELLINGS.items() if re.fullmatch(f"({spelt})({size})?", bare))
    return next(matches, None)


def groups(sizes: Mapping[str, int]) -> list[Group]:
    """Those whose sets are all there. The six count only at their usual sizes."""
    names = usual_names(sizes)
    found = [
        Group(key, {name: sizes[name] for name in names if six.get(names[name]) == sizes[name]}, True)
        for key, six in SIX_BENCHMARKS.items()
    ]
    found.append(Group("union14m", {name: sizes[name] for name in names if names[name] in UNION14M}, False))
    return [group for group in found if len(group.sizes) == len(_SIX if group.is_weighted else UNION14M)]
