"""The runs that a study needs. Every config, and the data that it needs, is checked before any training."""

import itertools
from collections.abc import Mapping

from strcr import presets
from strcr.config import BASE, Config
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.scoring import protocol_for
from strcr.storage import digest
from strcr.training.start import with_start_settings
from strcr.workbench.notebook import Notebook
from strcr.workbench.parameters import chosen_settings, parameter
from strcr.workbench.provenance import input_names
from strcr.workbench.studies.variants import Arms


def from_nothing(preset: str | None, settings: Mapping[str, object] | str | None = None) -> str | None:
    """The preset, or `scratch` if it would go on from `base`. A `start_from` that is asked for stays."""
    chosen = chosen_settings(settings)
    has_base = not chosen.get("start_from") and presets.preset(preset, **chosen).start_from == BASE
    return "scratch" if has_base else preset


def identity(config: Config) -> str:
    """Alike for configs that name one run, as far as can be told without reading their data."""
    return repr([config.effective_settings(), [getattr(config, name) for name in input_names(config)]])


class Plan:
    def __init__(
        self, notebook: Notebook, arms: Arms, seeds: object = None, steps: Mapping[str, int] | None = None
    ) -> None:
        """`steps` gives some arms another length than that of their settings."""
        base = notebook.config
        self.seeds = (
            [base.seed] if seeds is None else list(dict.fromkeys(parameter("seeds", seeds, list[int])))
        )
        if not arms:
            raise StrcrError("A study needs at least one arm.")
        if len(self.seeds) > 1 and any("seed" in arm for arm in arms.values()):
            raise StrcrError("These arms set their own seeds, so the study cannot have several too.")
        _refuse_overridden(notebook, arms, seeds is not None)
        lengths = {name: {"steps": count} for name, count in (steps or {}).items()}
        self.configs = {  # of each arm, one a seed
            name: [
                with_start_settings(base.replace(**{"seed": seed} | arm | lengths.get(name, {})))
                for seed in self.seeds
            ]
            for name, arm in arms.items()
        }
        first = {name: configs[0] for name, configs in self.configs.items()}
        _refuse_identical(first)
        _refuse_mixed_protocols(first, notebook.data)
        _refuse_mixed_tests(first)

    @property
    def arms(self) -> dict[str, Config]:
        """The arms' runs by their titles, a seed at a time."""
        return {
            f"{name}, seed {seed}" if len(self.seeds) > 1 else name: configs[place]
            for place, seed in enumerate(self.seeds)
            for name, configs in self.configs.items()
        }

    @property
    def warm_starts(self) -> dict[str, Config]:
        """Each once, titled after the first arm that goes on from it."""
        starts: dict[str, tuple[str, Config]] = {}
        for title, config in self.arms.items():
            if start := config.warm_start():
                starts.setdefault(identity(start), (f"warm start of {title}", start))
        return {"warm start" if len(starts) == 1 else title: start for title, start in starts.values()}


def _refuse_identical(configs: Mapping[str, Config]) -> None:
    for (first, one), (second, other) in itertools.combinations(configs.items(), 2):
        if identity(one) == identity(other):
            raise StrcrError(f"With these settings, the arms '{first}' and '{second}' are the same run.")


def _refuse_mixed_protocols(configs: Mapping[str, Config], data: Data) -> None:
    tests = data.tests.values()
    arms = {protocol_for(config.protocol, config.charset, tests): name for name, config in configs.items()}
    if len(arms) > 1:
        found = ", ".join(f"'{name}' under {protocol}" for protocol, name in arms.items())
        raise StrcrError(f"The arms would be scored under different protocols: {found}. Set one `protocol`.")


def _refuse_mixed_tests(configs: Mapping[str, Config]) -> None:
    arms: dict[str, str] = {}
    for name, config in configs.items():
        if not (tests := Data(config).tests):
            raise StrcrError(f"A study compares scores, and {config.data} has no test/ to score on.")
        arms.setdefault(digest({title: test.fingerprint for title, test in tests.items()}), name)
        if len(arms) > 1:
            why = " Simulated words are rendered to suit each arm's model, so give `data`." * (
                not config.data
            )
            first, second = arms.values()
            raise StrcrError(f"'{first}' and '{second}' would be scored on different test sets.{why}")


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
