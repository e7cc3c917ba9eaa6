"""Labeled against unlabeled crops (Figure 2): to the eye, in image statistics, and to each encoder."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from strcr.data.crops import Pixels
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer, as_tensor
from strcr.evaluation.statistics import paired_difference, proportion
from strcr.workbench.style import ACCENT, RIGHT, new_figure
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.samples import domain_name, sample
from strcr.workbench.views.tiles import Section, Tile

Floats = NDArray[np.float64]

COLOURS = (ACCENT, RIGHT)  # labeled, unlabeled
RIDGE = 0.1  # on standardised features
PLOTTED = 500  # points of each domain


class Probe(NamedTuple):
    """A linear classifier of domains, on crops that it was not fitted to. Axis 0 is the domain."""

    scores: Floats  # positive means unlabeled
    remainder: Floats  # the main direction of what the score leaves unexplained

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.concatenate([self.scores[0] <= 0, self.scores[1] > 0])

    @property
    def accuracy(self) -> str:
        estimate = proportion(int(self.right.sum()), len(self.right)).percent()
        return "{:.1f}% [{:.1f}, {:.1f}]".format(*estimate)


class DomainGap:
    def __init__(self, data: Data, readers: Mapping[str, Recognizer], count: int, seed: int) -> None:
        is_rendered = data.labeled_is_rendered
        first = next(iter(readers.values()))
        size = first.image_size
        self.samples = {
            "synthetic labeled" if is_rendered else "labeled": sample(data.labeled, count, seed, size),
            f"{domain_name(data)} unlabeled": sample(data.unlabeled, count, seed, size),
        }
        self._readers = readers
        self._pixels = {name: first.pixels(crops) for name, crops in self.samples.items()}
        self._statistics = {
            name: _statistics(self._pixels[name], crops.aspects) for name, crops in self.samples.items()
        }

    def examples(self, count: int = 32) -> Figure:
        return gallery(
            [
                Section(name.capitalize(), [Tile(image) for image in images[:count]])
                for name, images in self._pixels.items()
            ]
        )

    def statistics_figure(self) -> Figure:
        both = pd.concat(self._statistics.values())
        figure = new_figure(2.2)
        for axes, column in zip(figure.subplots(1, both.shape[1], sharey=True), both, strict=True):
            values = both[column].to_numpy()
            bins = np.histogram_bin_edges(values[values <= np.quantile(values, 0.98)], 24)
            for (name, table), colour in zip(self._statistics.items(), COLOURS, strict=True):
                shares = np.histogram(table[column], bins)[0] * 100 / len(table)
                axes.stairs(shares, bins, color=colour, fill=True, alpha=0.2)
                axes.stairs(shares, bins, color=colour, linewidth=1.2, label=name)
            axes.set(xlabel=column)
        figure.axes[0].set(ylabel="crops (%)")
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return figure

    def statistics_table(self) -> pd.DataFrame:
        labeled, unlabeled = self._statistics.values()
        medians = {f"median, {name}": table.median() for name, table in self._statistics.items()}
        gaps = {name: _largest_gap(labeled[name].to_numpy(), unlabeled[name].to_numpy()) for name in labeled}
        return pd.DataFrame({**medians, "gap (points)": gaps}).reset_index(names="statistic")

    def features_figure(self) -> Figure:
        figure = new_figure(3.4)
        panels = figure.subplots(1, len(self.probes), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (model, probe) in zip(panels, self.probes.items(), strict=True):
            for name, x, y, colour in zip(self.samples, *probe, COLOURS, strict=True):
                axes.scatter(x[:PLOTTED], y[:PLOTTED], s=9, color=colour, alpha=0.55, lw=0, label=name)
            axes.axvline(0, color="0.3", linewidth=0.7, linestyle="--")
            axes.set(title=f"{model.capitalize()}: {probe.accuracy} told apart", xlabel="probe score")
        panels[0].set(ylabel="main remaining direction (s.d.)")
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=2
        )
        return figure

    def findings(self) -> list[str]:
        table = self.statistics_table().sort_values("gap (points)")
        statistic, labeled, unlabeled, gap = table.iloc[-1]
        first_name, second_name = self.samples
        (before_name, before), *_, (after_name, after) = self.probes.items()
        change = paired_difference(after.right, before.right).percent()
        verdict = "narrower" if change.high < 0 else "wider" if change.low > 0 else "not clearly different"
        return [
            f"Of {len(table)} image statistics, {first_name} and {second_name} crops differ most in "
            f"{statistic}: medians {labeled:.1f} and {unlabeled:.1f}, and a gap of {gap:.0f} points.",
            f"A linear probe tells the two apart for {before.accuracy} of held-out crops from the "
            f"{before_name} encoder's features, and for {after.accuracy} from the {after_name} encoder's; "
            f"chance is 50%. By this measure the gap is {verdict} in the {after_name} encoder: "
            f"{change.value:+.1f} points, 95% interval {change.low:+.1f} to {change.high:+.1f}, in one seed.",
        ]

    @cached_property
    def probes(self) -> dict[str, Probe]:
        count = min(map(len, self.samples.values()))  # equal numbers, so that chance is a half
        if count < 2:
            raise StrcrError("Comparing features needs at least two labeled and two unlabeled crops.")
        return {
            name: fit_probe(
                np.stack(
                    [_encode(recognizer, recognizer.pixels(crops)[:count]) for crops in self.samples.values()]
                )
            )
            for name, recognizer in self._readers.items()
        }


def fit_probe(features: Floats) -> Probe:
    """Ridge regression on every other crop of [2, N, width], applied to the rest."""
    standard = (features - features[:, ::2].mean((0, 1))) / (features[:, ::2].std((0, 1)) + 1e-8)
    fitted, held_out = np.concatenate(standard[:, ::2]), np.concatenate(standard[:, 1::2])
    domains = np.repeat([-1.0, 1.0], len(fitted) // 2)
    gram = fitted.T @ fitted + RIDGE * len(fitted) * np.eye(fitted.shape[1])
    scores = held_out @ np.linalg.solve(gram, fitted.T @ domains)
    explained = np.stack([scores, np.ones_like(scores)], 1)
    rest = held_out - explained @ np.linalg.lstsq(explained, held_out, rcond=None)[0]
    remainder = np.linalg.svd(rest, full_matrices=False)[0][:, 0] * np.sqrt(len(rest))
    return Probe(scores.reshape(2, -1), remainder.reshape(2, -1))


@torch.no_grad()
def _encode(recognizer: Recognizer, crops: Sequence[Pixels]) -> Floats:
    """[N, hidden]: the encoder's columns, averaged over the crop."""
    means: dict[int, Floats] = {}
    for places, images in recognizer.batches(crops):
        columns = recognizer.model.encode(as_tensor(images, recognizer.hardware.device))
        means.update(zip(places, columns.mean(1).cpu().double().numpy(), strict=True))
    return np.stack([means[place] for place in range(len(crops))])


def _statistics(images: Sequence[Pixels], aspects: NDArray[np.float32]) -> pd.DataFrame:
    def measure(image: Pixels) -> tuple[float, ...]:
        red, green, blue = image.transpose(2, 0, 1).astype(np.float32)
        grey = (red + green + blue) / 3
        chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        edges = sum(np.abs(np.diff(grey, axis=axis)).mean() for axis in (0, 1) if grey.shape[axis] > 1)
        return grey.mean(), grey.std(), chroma.mean(), 50 * edges / max(grey.std(), 1)

    names = ["brightness", "contrast", "colourfulness", "sharpness"]
    table = pd.DataFrame([measure(image) for image in images], columns=names)
    return table.assign(**{"width / height": aspects}).astype(float)


def _largest_gap(first: Floats, second: Floats) -> float:
    """Kolmogorov and Smirnov's distance, in percentage points."""
    values = np.concatenate([first, second])
    below = [np.searchsorted(np.sort(side), values, "right") / len(side) for side in (first, second)]
    return 100 * float(np.abs(below[0] - below[1]).max())
