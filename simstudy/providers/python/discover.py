"""Which functions the user's files offer."""

import inspect
import reprlib
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.core.errors import InputError
from simstudy.providers.python.importer import is_own
from simstudy.providers.python.marks import is_vectorized
from simstudy.providers.python.messages import Default, Description

_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def public_functions(modules: Mapping[Path, ModuleType]) -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    homes: dict[str, Path] = {}
    for file, module in modules.items():
        for name, value in vars(module).items():
            if not _is_public(name, value, module):
                continue
            if functions.setdefault(name, value) is not value:
                raise InputError(f"{name} is defined in both {homes[name]} and {file}. Rename one")
            homes[name] = file
    return functions


def _is_public(name: str, value: Any, module: ModuleType) -> bool:
    if hasattr(module, "__all__"):
        return name in module.__all__ and callable(value)
    if name.startswith("_") or not callable(value) or inspect.isclass(value):
        return False
    home = sys.modules.get(getattr(getattr(value, "pyfunc", value), "__module__", None) or "")
    if home is module or isinstance(value, partial):
        return True
    # One that a neighbour's decorator or factory made is not that neighbour's own.
    return is_own(home) and getattr(home, getattr(value, "__name__", name), None) is not value


def describe(name: str, function: Callable[..., Any]) -> Description:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        signature = _ANY_ARGUMENTS
    if is_vectorized(function) and "rng" in signature.parameters:
        raise InputError(
            f"{name} is vectorized, so it cannot take rng: each replicate has its own generator. "
            "Remove the decorator, or draw in the study's data and pass the draws in"
        )
    parameters = [
        parameter.replace(annotation=object, default=_default(parameter))
        for parameter in signature.parameters.values()
    ]
    doc = inspect.getdoc(function) or ""
    return Description(name, inspect.Signature(parameters), doc, is_vectorized(function))


def _default(parameter: inspect.Parameter) -> object:
    required = parameter.default is parameter.empty
    return parameter.empty if required else Default(reprlib.repr(parameter.default))
