"""A user's own function, transform or class as a setting.

The setting holds only a label, such as `entropy@3fa2b1c4`: the name, and a digest of what the code computes.
So a run stores no code, and can be listed and compared in a process that has not defined it.
"""

import dis
import functools
import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from strcr.errors import StrcrError

LABEL = r"^\w+(\([\w=.,+-]+\))?@[0-9a-f]{8}$"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

_labeled: dict[str, Any] = {}  # all that this process has been given as a setting


def is_label(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(LABEL, value))


def label_of(code: Any) -> str:
    named = code.func if isinstance(code, functools.partial) else code
    name = re.sub(r"\W", "", getattr(named, "__name__", type(named).__name__))
    if isinstance(code, functools.partial):  # so that the arms of a swept weight can be told apart
        numbers = [
            f"{key}={value:g}" for key, value in code.keywords.items() if isinstance(value, int | float)
        ]
        name += f"({','.join(numbers)})" * bool(numbers)
    label = f"{name}@{hashlib.sha256(repr(_described(code, ())).encode()).hexdigest()[:8]}"
    _labeled[label] = code
    return label


def code_of(setting: str, label: str) -> Any:
    if label not in _labeled:
        name = re.split("[(@]", label)[0]
        raise StrcrError(
            f"{setting}={label} stands for code of your own, which a run does not store. In Python, define "
            f"{name} as it was and give it again: config.replace({setting}={name})."
        )
    return _labeled[label]


def _described(thing: Any, within: tuple[int, ...]) -> object:
    """Plain values that are equal in every process. The user's code is followed, and a library's is named."""
    if id(thing) in within:
        return "itself"
    describe = functools.partial(_described, within=(*within, id(thing)))
    if isinstance(thing, type | FunctionType | ModuleType) and _is_library(thing):
        return getattr(thing, "__module__", None), getattr(thing, "__qualname__", thing.__name__)
    if isinstance(thing, set | frozenset):
        return sorted(repr(describe(item)) for item in thing)
    parts = _parts(thing)
    return _ADDRESS.sub("", repr(thing)) if parts is None else [describe(part) for part in parts]


def _parts(thing: Any) -> list[Any] | None:
    """What decides how something behaves, or None if its `repr` tells."""
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, Mapping):
        return list(thing.items())
    if isinstance(thing, CodeType):
        return [thing.co_argcount, *_instructions(thing)]
    if isinstance(thing, FunctionType):
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *_used_values(thing)]
    if isinstance(thing, type):
        # Python adds such names as __doc__ and __slotnames__, some of them only once the class is used.
        own = {name: value for name, value in vars(thing).items() if name[:2] != "__" or callable(value)}
        return [thing.__bases__, {name: own[name] for name in sorted(own) if name != "_abc_impl"}]
    if isinstance(thing, ModuleType):  # what a function uses of it is among that function's parts
        return [thing.__name__]
    if isinstance(thing, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, MethodType | staticmethod | classmethod):
        return [thing.__func__, getattr(thing, "__self__", None)]
    if isinstance(thing, property | functools.cached_property):
        return [thing.fget if isinstance(thing, property) else thing.func]
    if hasattr(type(thing), "__array__"):  # the repr of a large tensor or array leaves numbers out
        array = thing.detach().cpu().double().numpy() if hasattr(thing, "detach") else thing.__array__()
        is_numeric = array.dtype != object
        return [array.shape, hashlib.sha256(array.tobytes()).hexdigest() if is_numeric else array.tolist()]
    # The inside of a library's other objects, such as a logger, differs from process to process.
    if hasattr(thing, "__dict__") and (callable(thing) or not _is_library(type(thing))):
        return [type(thing), {name: value for name, value in vars(thing).items() if name != "__doc__"}]
    return None


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Comments, docstrings and line numbers are not among them."""
    return [
        (step.opname, code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval)
        for step in dis.get_instructions(code)
    ]


def _names(code: CodeType, only_globals: bool) -> Iterator[str]:
    for operation, argument in _instructions(code):
        if isinstance(argument, CodeType):
            yield from _names(argument, only_globals)
        elif operation == "LOAD_GLOBAL" or (operation in ("LOAD_ATTR", "LOAD_METHOD") and not only_globals):
            yield argument


def _used_values(function: FunctionType) -> list[Any]:
    """The constants and helpers that it takes from around it, also out of the user's own modules."""
    known, code = function.__globals__, function.__code__
    values = [known[name] for name in _names(code, only_globals=True) if name in known]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            values.append(cell.cell_contents)
    for module in values:  # which grows, for `package.module.helper`
        if isinstance(module, ModuleType) and not _is_library(module):
            used = (vars(module).get(name) for name in _names(code, only_globals=False))
            values += [each for each in used if all(each is not value for value in values)]
    return values


def _is_library(thing: type | FunctionType | ModuleType) -> bool:
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or "__main__"
    folders = Path(getattr(sys.modules.get(name), "__file__", None) or "").parts
    is_installed = "site-packages" in folders or "dist-packages" in folders
    package = name.partition(".")[0]
    return name != "__main__" and (is_installed or package in {"strcr", "torch", *sys.stdlib_module_names})
