"""The arms of a study before they train: names, and the settings that each changes."""

import itertools
from collections.abc import Mapping
from typing import Any, TypeVar

from strcr.config import Config, check_names
from strcr.errors import StrcrError
from strcr.workbench.parameters import parameter

Arms = dict[str, dict[str, Any]]
Choice = TypeVar("Choice")

SUPERVISED: Arms = {"supervised": {"consistency": False}}


def value_name(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def sweep(setting: str, values: object) -> Arms:
    """One arm for each value, named like `threshold 0.5`."""
    arms: Arms = {}
    for given in parameter(setting, values, list[Any]):
        checked = getattr(Config().replace(**{setting: given}), setting)
        name, changed = f"{setting} {value_name(checked)}", {setting: given if callable(given) else checked}
        if arms.setdefault(name, changed) != changed:
            raise StrcrError(f"Two values would both be called '{name}'. Keep one of them.")
    return arms


def grid(**values: object) -> Arms:
    """One arm for each combination of the settings' values, named like `threshold 0.5, temperature 1`."""
    if len(values) < 2:
        raise StrcrError("A grid needs two settings, as in grid(threshold=[0.3, 0.5], temperature=[0.4, 1]).")
    sweeps = (sweep(setting, listed).items() for setting, listed in values.items())
    return {
        ", ".join(name for name, _ in cell): {key: value for _, arm in cell for key, value in arm.items()}
        for cell in itertools.product(*sweeps)
    }


def select(arms: Mapping[str, Choice], names: object) -> dict[str, Choice]:
    """The arms that a notebook's parameter names, in the order of `arms`."""
    chosen = [name.lower() for name in parameter("arms", names, list[str])]
    check_names("arm", chosen, map(str.lower, arms))
    return {name: settings for name, settings in arms.items() if name.lower() in chosen}
