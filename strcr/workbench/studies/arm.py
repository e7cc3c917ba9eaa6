"""A trained arm: its runs, one a seed, and what they measure together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strcr.config import Config
from strcr.data.folder import POOLED
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.scoring import Results, Score
from strcr.evaluation.statistics import Estimate, Z, margin_of_mean, proportion, unpaired_difference
from strcr.training.run import Run

# Points: the standard deviation over seeds of a difference between arms, as docs/results.md measures it.
SEED_NOISE = 1.0


@dataclass(frozen=True)
class Arm:
    name: str
    settings: Mapping[str, Any]
    configs: list[Config]  # this and the next two have one for each seed
    runs: list[Run]
    warm_starts: list[Run]  # or none

    @property
    def config(self) -> Config:
        return self.configs[0]

    def each_seed(self) -> list["Arm"]:
        return [
            Arm(self.name, self.settings, [config], [run], self.warm_starts[place : place + 1])
            for place, (config, run) in enumerate(zip(self.configs, self.runs, strict=True))
        ]

    @property
    def results(self) -> list[Results]:
        return [run.results for run in self.runs]

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Of each test set and, last, pooled: means over seeds, with intervals over test crops."""
        seeds = [results.by_set for results in self.results]
        return {name: Score.of(name, *(seed[name] for seed in seeds)) for name in seeds[0]}

    def by_seed(self, test_set: str = POOLED) -> NDArray[np.float64]:
        return np.array(
            [100 * fmean(each.correct for each in seed.by_set[test_set]) for seed in self.results]
        )

    def accuracy(self, test_set: str = POOLED) -> Estimate:
        """Its interval is over test crops and, if there are several, over seeds."""
        accuracy = self.scores[test_set].accuracy
        if len(self.runs) == 1:
            return accuracy
        value, low, high = accuracy.widened(margin_of_mean(self.by_seed(test_set).tolist()))
        return Estimate(value, max(low, 0), min(high, 100))

    def over(self, other: "Arm", test_set: str = POOLED) -> Estimate:
        """The difference in accuracy. Its interval is paired over test crops, and includes seed noise."""
        if self is other or self.is_same_start(other):
            return Estimate(0, 0, 0)
        by_seed = self.by_seed(test_set) - other.by_seed(test_set)
        return _with_seed_noise(accuracy_gain(other.results, self.results, test_set), by_seed.tolist())

    @property
    def starts_kept(self) -> int:
        """The seeds in which no checkpoint beat the start model on the validation set."""
        return sum(run.summary["chosen_step"] == 0 for run in self.runs)

    def is_same_start(self, other: "Arm") -> bool:
        """Whether both kept one start model, and read alike with it."""
        return self.starts_kept == other.starts_kept == len(self.runs) and self._texts == other._texts

    @cached_property
    def _texts(self) -> list[str]:
        return [outcome.text for results in self.results for outcome in results.outcomes]

    @property
    def warm_seconds(self) -> float:
        return fmean(run.summary["seconds"] for run in self.warm_starts) if self.warm_starts else 0

    @property
    def seconds(self) -> float:
        """Of training and validation, with the whole warm start: what this arm would take alone."""
        return self.warm_seconds + fmean(run.summary["seconds"] for run in self.runs)

    @property
    def confident_ratio(self) -> float | None:
        """In percent, over the last quarter of training."""
        if not self.config.consistency:
            return None
        logs = [run.metrics for run in self.runs]
        return 100 * fmean(line["confident_ratio"] for log in logs for line in log[len(log) * 3 // 4 :])

    def pseudo_labels(self, measure: str) -> Estimate | None:
        """The final target model on validation crops: the percent `kept`, or of those the percent `right`."""
        whole = {"kept": "pseudo_labels", "right": "pseudo_labels_kept"}[measure]
        last = [run.metrics[-1] for run in self.runs]
        hits, count = (
            fmean(line.get(key, 0) for line in last) for key in (f"pseudo_labels_{measure}", whole)
        )
        return proportion(hits, count).percent() if count else None

    def pseudo_labels_over(self, other: "Arm", measure: str) -> Estimate | None:
        def gap(first: Arm, second: Arm) -> Estimate | None:
            ours, theirs = first.pseudo_labels(measure), second.pseudo_labels(measure)
            return unpaired_difference(ours, theirs) if ours and theirs else None

        by_seed = [found.value for found in map(gap, self.each_seed(), other.each_seed()) if found]
        difference = gap(self, other)
        return difference and _with_seed_noise(difference, by_seed)


def _with_seed_noise(difference: Estimate, by_seed: Sequence[float]) -> Estimate:
    return difference.widened(margin_of_mean(by_seed) if len(by_seed) > 1 else Z * SEED_NOISE)
