"""An audit as tables, and its pairs of crops side by side."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from strcr.config import Config
from strcr.data.audit import audit, audit_sets
from strcr.data.audit.report import Crop, Pair, characters
from strcr.data.audit.sets import TEST
from strcr.data.crops import evenly_spaced
from strcr.data.folder import Data
from strcr.workbench.style import new_figure
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.lettering import lettering
from strcr.workbench.views.samples import Sample
from strcr.workbench.views.tiles import MUTED, Section, Span, Tile, shorten

PAIRS = 12


class DataAudit:
    def __init__(self, config: Config, data: str | Path | None = None) -> None:
        """Of `data`, or else of the config's. Rendered training words are not audited."""
        self._max_length, self._size = config.max_length, config.image_size
        self._keep_shape = config.keep_shape
        if path := data or config.data:
            self.audit = audit(path, config)
        else:
            simulated = Data(config)
            sets = {"unlabeled": simulated.unlabeled, "validation": simulated.validation}
            sets |= {TEST + name: test for name, test in simulated.tests.items()}
            self.audit = audit_sets({name: each for name, each in sets.items() if each}, config)

    def sets_table(self) -> pd.DataFrame:
        rows = [
            (name, one.crops, one.lengths.total(), one.length_range, characters(one.outside_charset) or "–")
            for name, one in self.audit.sets.items()
        ]
        return pd.DataFrame(rows, columns=["set", "crops", "labeled", "label length", "outside the charset"])

    def problems_table(self) -> pd.DataFrame:
        rows = [(name, *problem) for name in self.audit.sets for problem in self.audit.problems(name)]
        return pd.DataFrame(rows or [("all", "none", 0, "")], columns=["set", "problem", "crops", "examples"])

    def lengths_figure(self) -> Figure:
        """Training and test labels. Those over max_length are counted together, past the dashed line."""
        figure = new_figure(2.2)
        axes = figure.subplots()
        groups: dict[str, Counter[int]] = {}
        for name, each in self.audit.sets.items():
            for length, count in each.lengths.items():
                group = groups.setdefault("test" if name.startswith(TEST) else name, Counter())
                group[min(length, self._max_length + 1)] += count
        lengths = range(1, self._max_length + 2)
        for counts in groups.values():
            axes.plot(lengths, [100 * counts[length] / counts.total() for length in lengths], "o-", ms=3)
        if groups:
            legend = axes.legend([""] * len(groups), loc="upper center")
            for entry, name in zip(legend.get_texts(), groups, strict=True):
                entry.set(**lettering(name))
        else:
            axes.text(0.5, 0.5, "no labels", ha="center", transform=axes.transAxes)
        axes.axvline(self._max_length + 0.5, color="0.5", linestyle="--")
        axes.set(
            xlabel="characters", ylabel="% of labels", xlim=(0.5, self._max_length + 1.5), ylim=(0, None)
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure

    def pairs_figure(self) -> Figure:
        """Pairs from the whole of each list, so that near-duplicates run from the most alike to the least."""
        found = self.audit
        kinds = {
            "Near-duplicates, training crop and test crop": found.leaks,
            "The same pixels under two labels": found.conflicts,
            "Exact duplicates": found.duplicates,
        }
        sections = [Section(f"{kind}: {len(pairs):,}", self._tiles(pairs)) for kind, pairs in kinds.items()]
        return gallery(sections)

    def findings(self) -> list[str]:
        found = self.audit
        return [
            f"{found.leak_summary()} Exact duplicates: {len(found.duplicates):,}; "
            f"with conflicting labels: {len(found.conflicts):,}."
        ]

    def _tiles(self, pairs: Sequence[Pair]) -> list[Tile]:
        return [self._tile(pairs[at][:2]) for at in evenly_spaced(len(pairs), PAIRS)]

    def _tile(self, crops: tuple[Crop, Crop]) -> Tile:
        read = [self.audit.sources[name].read(np.array([number - 1]), self._size) for name, number in crops]
        left, right = (Sample(**vars(each), keep_shape=self._keep_shape).shown[0] for each in read)
        labels = " | ".join(shorten(each.labels[0], 25) or "(no label)" for each in read)
        places = [[Span(f"{shorten(name, 22)} #{number}", MUTED)] for name, number in crops]
        return Tile(np.hstack([left, np.zeros_like(left[:, :1]), right]), [[Span(labels)], *places])
