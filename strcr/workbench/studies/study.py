"""A study: named arms, each trained with the same seeds and scored on the same crops."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from strcr.config import Config, check_names
from strcr.data.folder import POOLED
from strcr.errors import StrcrError
from strcr.workbench.notebook import Notebook
from strcr.workbench.parameters import parameter
from strcr.workbench.studies.arm import SEED_NOISE, Arm
from strcr.workbench.studies.jobs import require_finished, train_one_per_gpu
from strcr.workbench.studies.plan import Plan, identity
from strcr.workbench.studies.variants import Arms, sweep
from strcr.workbench.views.comparison import obstacle


class Study:
    """Trains each arm, or finds it trained. The first arm is the reference for differences."""

    def __init__(
        self,
        notebook: Notebook,
        arms: Arms,
        seeds: object = None,
        train: object = True,
        *,
        name: str = "",
        steps: Mapping[str, int] | None = None,
    ) -> None:
        """Without `train`, it writes its runs' commands to jobs.txt, and fails unless all have finished.

        A `name` goes before its files and captions, for a second study in one notebook.
        """
        self.notebook, self.name, self.trains = notebook, name, parameter("train", train, bool)
        self.asked_seeds, plan = seeds, Plan(notebook, arms, seeds, steps)
        self.seeds = plan.seeds
        if self.trains:
            train_one_per_gpu(plan.arms)
        else:
            require_finished(plan, notebook.folder / self._file("jobs.txt"))
        runs = {
            identity(config): notebook.train(config, f"{title} ({name.replace('_', ' ')})" if name else title)
            for title, config in (plan.arms | plan.warm_starts).items()
        }
        self.arms = {
            arm: Arm(
                arm,
                arms[arm],
                configs,
                [runs[identity(config)] for config in configs],
                [runs[identity(start)] for config in configs if (start := config.warm_start())],
            )
            for arm, configs in plan.configs.items()
        }
        self.reference = next(iter(self.arms.values()))
        for run in (run for arm in self.arms.values() for run in arm.runs):
            if reason := obstacle(self.reference.runs[0], run):
                raise StrcrError(f"The arms cannot be compared: {reason}.")

    def arm(self, name: str) -> Arm:
        check_names("arm", [name], self.arms)
        return self.arms[name]

    def varying(self, *settings: str) -> list[Arm]:
        """The arms that give each of these settings a value."""
        check_names("setting", settings, Config.meanings())
        if not (arms := [arm for arm in self.arms.values() if set(settings) <= arm.settings.keys()]):
            raise StrcrError(f"No arm of this study sets {' and '.join(settings)}.")
        return arms

    def nearest(self, setting: str, value: float, low: float = 0, high: float = float("inf")) -> str:
        """The name of the arm whose setting is nearest to `value`, from `low` to `high`.

        If there is none, the name that `value`'s own arm would have: a claim about it is then not tested.
        """
        values = {arm.name: getattr(arm.config, setting) for arm in self.varying(setting)}
        gaps = {name: abs(found - value) for name, found in values.items() if low <= found <= high}
        return min(gaps, key=gaps.__getitem__) if gaps else next(iter(sweep(setting, value)))

    def show_figure(self, figure: Figure, name: str, caption: str) -> None:
        self.notebook.figure(figure, self._file(name), caption)

    def show_table(self, table: pd.DataFrame, name: str, caption: str) -> None:
        about = f"{self.name.replace('_', ' ').capitalize()}. " if self.name else ""
        self.notebook.table(table, self._file(name), about + caption)

    def _file(self, name: str) -> str:
        return f"{self.name}_{name}" if self.name else name

    @property
    def intervals(self) -> str:
        """What the intervals of accuracies cover, as a phrase."""
        return "95% intervals over test crops" + f" and {len(self.seeds)} seeds" * (len(self.seeds) > 1)

    @property
    def scope(self) -> str:
        """What the intervals cover, in sentences."""
        count = self.reference.scores[POOLED].n
        crops = f"95% intervals are over {count:,} test crops, and paired for differences."
        if len(self.seeds) == 1:
            seeds = (
                "One seed cannot measure seed noise, so the intervals of differences are widened by an "
                f"assumed standard deviation of {SEED_NOISE:g} point."
            )
        else:
            seeds = f"Figures are means of {len(self.seeds)} seeds, and intervals include their variation."
        few = ["Two seeds say little about that, so a third narrows them much."] * (len(self.seeds) == 2)
        return " ".join([*self.reference.results[0].pooling_notes, crops, seeds, *few])
