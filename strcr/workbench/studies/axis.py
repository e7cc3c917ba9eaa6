"""An axis for a setting's values, on which no two labels overprint."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from strcr.own_code import is_label
from strcr.workbench.studies.variants import value_name

LEAST_GAP = 0.4  # between neighbours, as a share of the mean gap
CHARACTERS = 32  # of labels, that fit side by side under the narrowest panel


class ValueAxis:
    """Numbers lie on a linear or else a log scale. If they crowd on both, they are spaced like names."""

    def __init__(self, values: Iterable[Any]) -> None:
        distinct = list(dict.fromkeys(values))
        self.is_numeric = all(type(value) in (int, float) for value in distinct)
        self.note, places = "", list(map(float, range(len(distinct))))
        if self.is_numeric:
            distinct.sort()
            if _are_spread(distinct):
                places = distinct
            elif distinct[0] > 0 and _are_spread(logs := list(map(math.log10, distinct))):
                self.note, places = " (log scale)", logs
            else:
                self.note = " (evenly spaced)"
        self.places: dict[Any, float] = dict(zip(distinct, places, strict=True))

    def draw(self, axes: Axes, label: str) -> None:
        places, names = list(self.places.values()), list(map(value_name, self.places))
        bare = [name.partition("@")[0] if is_label(name) else name for name in names]
        names = bare if len(set(bare)) == len(bare) else names  # a digest only where it tells code apart
        crowding = math.ceil(len(names) * max(map(len, names)) / CHARACTERS)
        if self.is_numeric and len(names) > 6:
            axes.set_xticks(places[::crowding], names[::crowding])
        elif crowding > 1:
            axes.set_xticks(places, names, rotation=30, ha="right", rotation_mode="anchor")
        else:
            axes.set_xticks(places, names)
        axes.set_xlabel(label + self.note)
        axes.margins(x=0.08)


def _are_spread(places: list[float]) -> bool:
    gaps = np.diff(places)
    return not len(gaps) or bool(gaps.min() >= LEAST_GAP * gaps.mean())
