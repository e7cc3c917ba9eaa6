"""Where readings go wrong: by word length, by character, and with confidence."""

from collections import Counter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from rapidfuzz.distance import Levenshtein

from strcr.evaluation.paired import Pair
from strcr.evaluation.protocols import comparable
from strcr.evaluation.scoring import Outcome, Score
from strcr.workbench.style import CONSISTENCY, SUPERVISED, new_figure
from strcr.workbench.views.comparison import Comparison
from strcr.workbench.views.samples import pick

LONG = 13  # longer words are too few for a point each
ALIGNED = 50_000  # crops whose edits are counted


def word_length(outcome: Outcome, protocol: str) -> int:
    """The label's scored characters, up to `LONG`."""
    return min(len(comparable(outcome.label, "", protocol)[0]), LONG)


def accuracy_by_length(comparison: Comparison) -> Figure:
    groups: dict[int, list[Pair]] = {}
    for pair in comparison.pairs:
        groups.setdefault(word_length(pair.after, comparison.protocol), []).append(pair)
    lengths = sorted(groups)
    figure = new_figure(3.4, 6.5)
    scores, counts = figure.subplots(2, sharex=True, height_ratios=[3.5, 1])
    for side, (name, colour) in enumerate(zip(comparison.names, (SUPERVISED, CONSISTENCY), strict=True)):
        estimates = [Score.of(name, [pair[:2][side] for pair in groups[n]]).accuracy for n in lengths]
        value, low, high = np.array(estimates).T
        places = np.add(lengths, 0.16 * side - 0.08)
        scores.errorbar(places, value, [value - low, high - value], fmt="o-", color=colour, ms=4, label=name)
    scores.set(ylabel="word accuracy (%)", ylim=(-2, 102))
    scores.legend(loc="best")
    bars = counts.bar(lengths, [len(groups[length]) for length in lengths], color="0.8")
    counts.bar_label(bars, fmt="{:,.0f}", size=7, padding=1)
    counts.set(xlabel="characters in the label", ylabel="crops", yticks=[])
    counts.margins(y=0.3)
    counts.set_xticks(lengths, [f"{length}{'+' * (length == LONG)}" for length in lengths])
    return figure


def confusions(comparison: Comparison, count: int = 15) -> pd.DataFrame:
    """The commonest substitutions of the two runs together."""
    pairs = pick(comparison.pairs, ALIGNED, seed=0)
    before, after = (
        _substitutions([pair[:2][side] for pair in pairs], comparison.protocol) for side in (0, 1)
    )
    commonest = sorted((before + after).items(), key=lambda item: (-item[1], item[0]))[:count]
    rows = [(*swap, before[swap], after[swap]) for swap, _ in commonest]
    return pd.DataFrame(rows, columns=["character", "read as", *comparison.names])


def mistake_table(comparison: Comparison, count: int = 15) -> pd.DataFrame:
    """The second run's most confident mistakes: the kind that would pass the filter as pseudo-labels."""
    wrong = [pair for pair in comparison.pairs if not pair.after.correct]
    rows = [
        (after.set, after.crop + 1, after.label, before.text, after.text, 100 * after.confidence)
        for before, after, _ in sorted(wrong, key=lambda pair: -pair.after.confidence)[:count]
    ]
    return pd.DataFrame(rows, columns=["set", "number", "label", *comparison.names, "confidence (%)"])


def mistake_findings(comparison: Comparison) -> list[str]:
    first, second = comparison.names
    return [
        f"The commonest confusion is '{character}' read as '{read}': {before:,} times by the {first} run and "
        f"{after:,} by the {second} run."
        for character, read, before, after in confusions(comparison, 1).itertuples(index=False)
    ]


def _substitutions(outcomes: list[Outcome], protocol: str) -> Counter[tuple[str, str]]:
    mistakes = (comparable(each.label, each.text, protocol) for each in outcomes if not each.correct)
    return Counter(
        (label[edit.src_pos], text[edit.dest_pos])
        for label, text in mistakes
        for edit in Levenshtein.editops(label, text)
        if edit.tag == "replace"
    )
