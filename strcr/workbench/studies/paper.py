"""The paper's own numbers, from the supplement of Zheng et al., CVPR 2022. None was measured by strcr."""

from dataclasses import dataclass, field

SCALE = (
    "The paper's numbers come from a far larger scale (50 million parameters, 200,000 steps or more, "
    "millions of crops): compare directions, not levels."
)


@dataclass(frozen=True)
class Reported:
    source: str
    pooled: dict[str, float]  # by the name of our arm
    sets: dict[str, int] = field(default_factory=dict)  # their sizes, in the order of `by_set`
    by_set: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def difference(self, arm: str, other: str) -> float | None:
        both = {arm, other} <= self.pooled.keys() and arm != other
        return self.pooled[arm] - self.pooled[other] if both else None

    def against(self, setting: str) -> dict[str, dict[float | str | None, float]]:
        """For each kind of training, accuracy by a setting's value. None stands for any value."""
        lines: dict[str, dict[float | str | None, float]] = {}
        for arm, accuracy in self.pooled.items():
            if arm.startswith(f"{setting} "):
                lines.setdefault("consistency", {})[float(arm.removeprefix(setting))] = accuracy
            else:
                value, _, kind = arm.rpartition(", ")
                lines.setdefault(kind, {})[value or None] = accuracy
        return lines


_TABLE_2_SETS = {"IC13": 857, "SVT": 647, "IIIT5k": 3000, "IC15": 1811, "SVTP": 645, "CUTE80": 288}

AUGMENTATION = Reported(
    "Table 2, whose slip of 85.8 for 95.8 is corrected here",
    {
        "none, supervised": 87.2,
        "none, consistency": 90.0,
        "weak, supervised": 87.5,
        "weak, consistency": 90.3,
        "strong, supervised": 89.9,
        "strong, consistency": 93.2,
    },
    _TABLE_2_SETS,
    {
        "none, supervised": (94.4, 87.8, 93.1, 76.9, 79.4, 84.4),
        "none, consistency": (95.7, 89.9, 94.6, 82.3, 83.6, 91.3),
        "weak, supervised": (94.2, 88.1, 93.7, 77.8, 78.9, 83.3),
        "weak, consistency": (95.8, 91.2, 93.9, 82.6, 85.7, 92.7),
        "strong, supervised": (96.0, 90.0, 94.4, 82.4, 82.6, 88.9),
        "strong, consistency": (97.3, 94.7, 96.2, 87.0, 89.6, 94.4),
    },
)
THRESHOLD = Reported(
    "section 1.2, which states no figure for 0.9, and Table 2",
    {
        "supervised": 89.9,
        "threshold 0.1": 91.65,
        "threshold 0.3": 93.2,
        "threshold 0.5": 93.23,
        "threshold 0.7": 93.2,
    },
)
TEMPERATURE = Reported(
    "section 1.3 and Table 2", {"supervised": 89.9, "temperature 0.4": 93.23, "temperature 1": 92.1}
)
UNLABELED_SIZE = Reported(
    "section 1.4 and Table 2",
    {
        "supervised": 89.9,
        "unlabeled_share 0.2": 93.23,
        "unlabeled_share 0.4": 93.35,
        "unlabeled_share 0.6": 93.76,
        "unlabeled_share 0.8": 93.78,
        "unlabeled_share 1": 93.79,
    },
)
ORIGINAL_SETTING = Reported(
    "Table 3, whose supervised row is from Baek et al. 2019",
    {"supervised": 82.8, "consistency": 90.0},
    _TABLE_2_SETS | {"IC13": 1015, "IC15": 2077},
    {"supervised": (92.3, 87.5, 87.9, 71.8, 79.2, 74.0), "consistency": (94.9, 93.4, 91.5, 84.0, 89.0, 92.3)},
)
COMPONENTS = Reported(
    "Table 2; the supplement has no figures for the other arms", {"supervised": 89.9, "full": 93.2}
)


def original_setting(preset: object) -> dict[str, object]:
    """Section 1.5. A short preset keeps its own length and batches; `paper` takes the original ones."""
    scale = {"steps": 200_000, "labeled_batch": 128, "unlabeled_batch": 96}
    return {
        "optimizer": "adadelta",
        "learning_rate": 1.0,
        "schedule": "constant",
        "labeled_augment": "none",
        "target_augment": "none",
        "online_augment": "strong",
        **(scale if str(preset).strip().lower() == "paper" else {}),
    }
