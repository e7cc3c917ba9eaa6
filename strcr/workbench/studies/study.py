"""A study: named arms, each trained with the same seeds and scored on the same crops."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strcr.config import Config, check_names
from strcr.data.folder import POOLED, Data
from strcr.errors import StrcrError
from strcr.evaluation.paired import accuracy_gain
from strcr.evaluation.scoring import Results, Score, protocol_for
from strcr.evaluation.statistics import Estimate, proportion
from strcr.hardware import gpus
from strcr.training.job import Job
from strcr.training.run import Run
from strcr.training.start import with_start_settings
from strcr.training.workers import train_side_by_side
from strcr.workbench.notebook import Notebook
from strcr.workbench.parameters import parameter
from strcr.workbench.views.comparison import obstacle

Arms = dict[str, dict[str, Any]]

SUPERVISED: Arms = {"supervised": {"consistency": False}}


def sweep(setting: str, values: object) -> Arms:
    """One arm for each value, named like `threshold 0.5`."""
    checked = [
        getattr(Config().replace(**{setting: value}), setting)
        for value in parameter(setting, values, list[Any])
    ]
    return {
        f"{setting} {value:g}" if isinstance(value, float) else f"{setting} {value}": {setting: value}
        for value in checked
    }


def select(arms: Arms, names: object) -> Arms:
    """The arms that a notebook's parameter names, in the order of `arms`."""
    chosen = [name.lower() for name in parameter("arms", names, list[str])]
    check_names("arm", chosen, arms)
    return {name: settings for name, settings in arms.items() if name in chosen}


@dataclass(frozen=True)
class Arm:
    name: str
    settings: Mapping[str, Any]
    runs: list[Run]  # one a seed

    @property
    def config(self) -> Config:
        return self.runs[0].config

    def each_seed(self) -> list["Arm"]:
        return [Arm(self.name, self.settings, [run]) for run in self.runs]

    @property
    def results(self) -> list[Results]:
        return [run.results for run in self.runs]

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Of each test set and, last, pooled: means over seeds, with intervals over test crops."""
        seeds = [results.by_set for results in self.results]
        return {name: Score.of(name, *(seed[name] for seed in seeds)) for name in seeds[0]}

    @property
    def by_seed(self) -> NDArray[np.float64]:
        return np.array([results.pooled.accuracy.value for results in self.results])

    def accuracy(self) -> Estimate:
        return self.scores[POOLED].accuracy

    def over(self, other: "Arm", test_set: str = POOLED) -> Estimate:
        return accuracy_gain(other.results, self.results, test_set)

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


class Study:
    """Trains each arm, or finds it trained. The first arm is the reference for differences."""

    def __init__(self, notebook: Notebook, arms: Arms, seeds: object = None) -> None:
        self.notebook = notebook
        base = notebook.config
        self.seeds = (
            [base.seed] if seeds is None else list(dict.fromkeys(parameter("seeds", seeds, list[int])))
        )
        _refuse_overridden(notebook, arms, seeds is not None)
        # Every config, and the data that it needs, is checked before any training.
        configs = {
            (name, seed): with_start_settings(base.replace(**arms[name], seed=seed))
            for seed in self.seeds
            for name in arms
        }
        _refuse_identical({name: configs[name, self.seeds[0]] for name in arms})
        _refuse_mixed_protocols({name: configs[name, self.seeds[0]] for name in arms}, notebook.data)
        for config in {(config.data, config.consistency): config for config in configs.values()}.values():
            if not Data(config).tests:
                raise StrcrError(f"A study compares scores, and {config.data} has no test/ to score on.")
        titles = {
            (name, seed): f"{name}, seed {seed}" if len(self.seeds) > 1 else name for name, seed in configs
        }
        _train_one_per_gpu({titles[key]: config for key, config in configs.items()})
        runs = {key: notebook.train(config, titles[key]) for key, config in configs.items()}
        self.arms = {name: Arm(name, arms[name], [runs[name, seed] for seed in self.seeds]) for name in arms}
        self.reference = next(iter(self.arms.values()))
        self._reference_configs = [configs[self.reference.name, seed] for seed in self.seeds]
        for run in runs.values():
            if reason := obstacle(self.reference.runs[0], run):
                raise StrcrError(f"The arms cannot be compared: {reason}.")

    def warm_start(self) -> Arm | None:
        """The reference arm's warm start, scored like an arm."""
        starts = [config.warm_start() for config in self._reference_configs]
        runs = [self.notebook.train(start, "warm start") for start in starts if start]
        return Arm("warm start", {}, runs) if runs else None

    @property
    def scope(self) -> str:
        """What the intervals cover."""
        count = self.reference.scores[POOLED].n
        crops = f"95% intervals are over {count:,} test crops, and paired for differences."
        crops = " ".join([*self.reference.results[0].pooling_notes, crops])
        if len(self.seeds) == 1:
            return f"{crops} With one seed, they leave out seed noise."
        return f"{crops} Figures are means of {len(self.seeds)} seeds, whose spread is given apart."


def _train_one_per_gpu(configs: Mapping[str, Config]) -> None:
    """With several GPUs, and no device or processes asked for, the arms train side by side."""
    devices = gpus()
    if len(devices) > 1:
        free = {
            title: config
            for title, config in configs.items()
            if config.device in ("auto", "cuda") and config.processes == 1
            if not Job(config, Data(config)).run.finished
        }
        # Seeds apart first: the arms of one seed wait for their shared warm start.
        seeds = [config.seed for config in free.values()]
        turns = {title: seeds[:place].count(seeds[place]) for place, title in enumerate(free)}
        train_side_by_side(sorted(free.items(), key=lambda item: turns[item[0]]), devices)


def _refuse_identical(configs: Mapping[str, Config]) -> None:
    for (first, one), (second, other) in itertools.combinations(configs.items(), 2):
        if one.effective_settings() == other.effective_settings() and _sources(one) == _sources(other):
            raise StrcrError(f"With these settings, the arms '{first}' and '{second}' are the same run.")


def _refuse_mixed_protocols(configs: Mapping[str, Config], data: Data) -> None:
    tests = data.tests.values()
    arms = {protocol_for(config.protocol, config.charset, tests): name for name, config in configs.items()}
    if len(arms) > 1:
        found = ", ".join(f"'{name}' under {protocol}" for protocol, name in arms.items())
        raise StrcrError(f"The arms would be scored under different protocols: {found}. Set one `protocol`.")


def _sources(config: Config) -> tuple[object, ...]:
    names = ("data", "rendered_words", "simulated_words", "start_from", "fonts", "words", "backgrounds")
    return tuple(getattr(config, name) for name in names)


def _refuse_overridden(notebook: Notebook, arms: Arms, has_seeds: bool) -> None:
    """`-p threshold 0.3` in a sweep of thresholds would otherwise do nothing, in silence."""
    for name in notebook.chosen:
        if name == "seed" and has_seeds:
            raise StrcrError("Unknown parameter 'seed'. Did you mean 'seeds'?")
        affected = [arm for arm in arms.values() if arm.get("consistency", True)]
        if affected and all(name in arm for arm in affected):
            raise StrcrError(
                f"'{name}' is the setting under study. Change this notebook's list of values instead."
            )
