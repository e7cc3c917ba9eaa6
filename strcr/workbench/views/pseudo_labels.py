"""What the confidence filter keeps and drops (Figures 1 and 3). Labels come from validation data only."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from strcr.config import Config
from strcr.data.folder import Data
from strcr.evaluation.protocols import similarity
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import protocol_for
from strcr.evaluation.statistics import Estimate, proportion
from strcr.training.validation import Candidates
from strcr.workbench.style import ACCENT, CONSISTENCY, RIGHT, SUPERVISED, new_figure
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import domain_name, sample
from strcr.workbench.views.tiles import Section, Tile, note, plain

BANDS = (1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0)
WIDE = 4  # width / height
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "borderaxespad": 0}


class ConfidenceFilter:
    """`recognizer` stands in for the target model, which a run does not keep."""

    def __init__(self, config: Config, data: Data, recognizer: Recognizer, count: int) -> None:
        self.threshold, self._domain = config.threshold, domain_name(data)
        validation = [data.validation] if data.validation else []
        self._protocol = protocol_for(config.protocol, recognizer.description.charset, validation)
        self.unlabeled = Candidates.of(
            recognizer, sample(data.unlabeled, count, config.seed, recognizer.image_size)
        )
        self._pixels = recognizer.pixels(self.unlabeled.crops)
        self.validation, self._right = None, np.zeros(0, np.bool_)
        if data.validation:
            self.validation = Candidates.of(
                recognizer, sample(data.validation, count, config.seed, recognizer.image_size)
            )
            self._right = self.validation.right(self._protocol)

    def accuracy(self, threshold: float) -> Estimate | None:
        """Percent right of the validation crops that would be kept, if there are any."""
        right = self._right[self.validation.kept(threshold)] if self.validation else self._right
        return proportion(int(right.sum()), len(right)).percent() if len(right) else None

    def summary(self, threshold: float) -> str:
        kept = self.unlabeled.kept(threshold)
        share = (
            f"At threshold {threshold:.2f} the filter keeps {kept.sum():,} of {len(kept):,} sampled "
            f"{self._domain} unlabeled crops ({kept.mean():.1%})."
        )
        if not self.validation:
            return f"{share} Without a validation set, the accuracy of pseudo-labels is not measured."
        if not (accuracy := self.accuracy(threshold)):
            return f"{share} It keeps no validation crop."
        return (
            f"{share} Of the {self.validation.kept(threshold).sum():,} validation crops that it keeps, "
            f"{accuracy.value:.1f}% are read right (95% interval {accuracy.low:.1f} to {accuracy.high:.1f}), "
            f"against {self._right.mean():.1%} of all {len(self._right):,}."
        )

    def at_the_margin(self, threshold: float, count: int) -> list[Section]:
        """The crops whose fate a small change of the threshold would decide."""
        rising = np.argsort(self.unlabeled.confidence, kind="stable")
        kept = self.unlabeled.kept(threshold)[rising]
        return [
            Section("Kept, least confident first", self._tiles(rising[kept][:count])),
            Section("Dropped, most confident first", self._tiles(rising[~kept][::-1][:count])),
        ]

    def by_confidence(self, columns: int = 7) -> Figure:
        confidence, kept = self.unlabeled.confidence, self.unlabeled.kept(self.threshold)
        sections = []
        for high, low in itertools.pairwise(sorted({*BANDS, self.threshold}, reverse=True)):
            rows = np.flatnonzero((confidence >= low) & ((confidence < high) | (high == 1)))
            fate = "kept" if low >= self.threshold else "dropped"
            rows = rows[kept[rows] == (fate == "kept")]
            heading = f"{low:g} to {high:g}\n{fate}, {len(rows) / len(kept):.0%}"
            sections.append(Section(heading, self._tiles(rows[:columns])))
        return gallery(sections, columns, beside=True)

    def noise(self, second_opinion: Recognizer, count: int = 16) -> Figure:
        """Nothing labels a crop as noise, so this shows where noise gathers on each side of the filter."""
        unlabeled, kept = self.unlabeled, self.unlabeled.kept(self.threshold)
        other_texts = [word.text for word in second_opinion.read_crops(unlabeled.crops)]
        pairs = zip(unlabeled.texts, other_texts, strict=True)
        disputed = np.argsort([similarity(*pair, self._protocol) for pair in pairs], kind="stable")
        # Confidence is a product, so the least confident crops are merely the longest.
        doubtful = np.argsort(unlabeled.confidence ** (1 / (unlabeled.lengths + 1)))
        wide = unlabeled.crops.aspects >= WIDE
        groups = {
            "Dropped: the least confident per character": doubtful[~kept[doubtful]],
            "Dropped: the same among wide crops, such as lines of text": doubtful[(wide & ~kept)[doubtful]],
            "Let through: the least confident per character": doubtful[kept[doubtful]],
            "Let through: those on which the two models agree least": disputed[kept[disputed]],
        }
        return gallery([Section(heading, self._tiles(rows[:count])) for heading, rows in groups.items()])

    def threshold_figure(self) -> Figure:
        figure = new_figure(2.8)
        histogram, curves = figure.subplots(1, 2)
        confidence, kept = self.unlabeled.confidence, self.unlabeled.kept(self.threshold)
        groups = [confidence[~kept], confidence[kept]]
        histogram.hist(groups, bins=20, range=(0, 1), stacked=True, color=[SUPERVISED, CONSISTENCY], rwidth=1)
        histogram.legend(["dropped", "kept"], **ABOVE)
        histogram.set(xlabel="confidence", ylabel=f"{self._domain} unlabeled crops")
        thresholds = np.linspace(0, 0.98, 50)
        shares = [100 * self.unlabeled.kept(threshold).mean() for threshold in thresholds]
        curves.plot(thresholds, shares, color=CONSISTENCY, label="kept (unlabeled)")
        if self.validation:
            value, low, high = np.array([self.accuracy(t) or [np.nan] * 3 for t in thresholds]).T
            curves.plot(thresholds, value, color=RIGHT, label="right, of those kept (validation)")
            curves.fill_between(thresholds, low, high, color=RIGHT, alpha=0.2, linewidth=0)
        curves.set(xlabel="threshold", ylabel="share (%)", xlim=(0, 1), ylim=(0, 101))
        curves.legend(**ABOVE)
        for axes in (histogram, curves):
            axes.axvline(self.threshold, color=ACCENT, linewidth=1, linestyle="--")
        return figure

    def threshold_table(self) -> pd.DataFrame:
        rows = []
        for threshold in sorted({*BANDS[1:], self.threshold}):
            row = {
                "threshold": f"{threshold:g}",
                "unlabeled kept (%)": 100 * self.unlabeled.kept(threshold).mean(),
            }
            if self.validation:
                row["validation kept (%)"] = 100 * self.validation.kept(threshold).mean()
                row["of those, right (%)"] = (self.accuracy(threshold) or [np.nan])[0]
            rows.append(row)
        return pd.DataFrame(rows)

    def findings(self) -> list[str]:
        findings = [self.summary(self.threshold)]
        kept, lengths = self.unlabeled.kept(self.threshold), self.unlabeled.lengths
        if kept.any() and not kept.all():
            findings.append(
                f"Kept readings have {lengths[kept].mean():.1f} characters on average, and dropped ones "
                f"{lengths[~kept].mean():.1f}."
            )
        return findings

    def _tiles(self, rows: Iterable[int]) -> list[Tile]:
        texts, confidence = self.unlabeled.texts, self.unlabeled.confidence
        return [Tile(self._pixels[row], [plain(texts[row]), note(f"{confidence[row]:.2f}")]) for row in rows]
