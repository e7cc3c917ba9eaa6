"""Notebook parameters as people type them, and the names that papermill would accept in silence."""

import ast
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

import pydantic
from IPython.core.getipython import get_ipython
from IPython.core.inputtransformer2 import TransformerManager

from strcr.config import Config, check_names, explain, parse_assignments, split_list
from strcr.errors import StrcrError

Value = TypeVar("Value")

INJECTED_HEADER = "# Parameters\n"  # how papermill begins the cell that it inserts


def parameter(name: str, value: object, kind: type[Value]) -> Value:
    """`value` as a `kind`, such as `int`, `bool` or `list[float]`, or an error that names the parameter."""
    if getattr(kind, "__origin__", None) is list:
        value = [_plain(item) for item in cast(Iterable[object], split_list(_plain(value)))]
        if not value:
            raise StrcrError(f"Bad parameter {name}: give at least one value.")
    adapter = pydantic.TypeAdapter(dict[str, kind], config={"coerce_numbers_to_str": True})  # type: ignore[valid-type]
    try:
        return adapter.validate_python({name: value})[name]
    except pydantic.ValidationError as error:
        raise StrcrError(explain("parameter", error)) from None


def _plain(value: object) -> object:
    """NumPy's arrays and numbers as Python's. np.linspace's 0.30000000000000004 names the run of 0.3."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return float(f"{value:.14g}") if isinstance(value, float) else value


def chosen_settings(settings: Mapping[str, Any] | str | None) -> dict[str, Any]:
    """The `settings` parameter, and any setting given to papermill directly, as in `-p steps 500`."""
    if not isinstance(settings, Mapping):
        settings = parse_assignments(shlex.split(str(settings or "")))
    return {**settings, **_injected_settings()}


def _injected_settings() -> dict[str, Any]:
    shell = get_ipython()
    cells: list[str] = shell.user_ns["In"] if shell else []
    at = max((index for index, cell in enumerate(cells) if cell.startswith(INJECTED_HEADER)), default=0)
    # A user's own cell may begin alike, but papermill's follows the one that declares the parameters.
    if not (shell and at and "preset" in assigned_names(cells[at - 1])):
        return {}
    declared, injected = assigned_names(cells[at - 1]), assigned_names(cells[at])
    check_names("parameter", injected, [*declared, *Config.meanings()])
    return {name: shell.user_ns[name] for name in injected if name not in declared}


def assigned_names(cell: str) -> list[str]:
    nodes = ast.walk(ast.parse(TransformerManager().transform_cell(cell)))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
