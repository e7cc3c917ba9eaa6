"""The setting `method`. Each method is only a group of the one objective's settings."""

from collections.abc import Mapping
from typing import Any

START_MODEL = "start"  # as a `teacher`: the run's warm start, or else the model that it starts from
# Numbers that a preset chooses for its length. A method leaves each alone, or turns it off.
TUNED = ("ema_decay", "threshold", "alignment_weight")
CTC_NETWORKS = ("crnn", "ppocr")
# The columns of two views are not aligned, so there are no steps for KL or for alignment to compare.
CTC_SETTINGS: dict[str, Any] = {"consistency_loss": "ctc", "alignment_weight": 0, "joint_batch": False}

_PAPER: dict[str, Any] = {
    "consistency": True,
    "teacher": None,
    "target_augment": "weak",
    "online_augment": "strong",
    "second_looks": (),
    "consistency_loss": "kl",
    "temperature": 0.4,
    "level": "character",
    "projection": True,
}
_EARLIER = _PAPER | {"temperature": 1, "projection": False, "alignment_weight": 0}

METHODS: dict[str, dict[str, Any]] = {
    "supervised": {"consistency": False},
    "pseudo_labelling": _EARLIER | {"consistency_loss": "ce", "ema_decay": 0, "online_augment": "weak"},
    "noisy_student": _EARLIER | {"consistency_loss": "ce", "teacher": START_MODEL},
    "mean_teacher": _EARLIER | {"consistency_loss": "mse", "threshold": 0, "online_augment": "weak"},
    "fixmatch": _EARLIER | {"consistency_loss": "ce", "ema_decay": 0},
    "paper": _PAPER,
}


def method_of(settings: Mapping[str, Any]) -> str | None:
    """The method that these settings amount to, if any."""
    is_ctc = settings["consistency_loss"] == "ctc"
    for name, group in METHODS.items():
        wanted = group | CTC_SETTINGS if is_ctc and group["consistency"] else group
        is_on = (settings[tuned] for tuned in TUNED if wanted["consistency"] and tuned not in wanted)
        if all(settings[setting] == value for setting, value in wanted.items()) and all(is_on):
            return name
    return None
