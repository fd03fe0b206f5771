"""Which functions the user's files offer."""

import inspect
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.core.errors import InputError
from simstudy.providers.child.messages import Default, Description
from simstudy.providers.python.importer import is_own
from simstudy.providers.python.marks import mark_of

_ANY_ARGUMENTS = inspect.signature(lambda *args, **kwargs: None)


def public_functions(modules: Mapping[str, ModuleType]) -> dict[str, Callable[..., Any]]:
    """Those of some modules, each under the path or name that the study lists."""
    functions: dict[str, Callable[..., Any]] = {}
    homes: dict[str, str] = {}
    for listed, module in modules.items():
        for name, value in vars(module).items():
            if not _is_public(name, value, module):
                continue
            if functions.setdefault(name, value) is not value:
                both = f"{homes[name]} and {listed}"
                raise InputError(f"{name} is defined in both {both}. Rename one")
            homes[name] = listed
    return functions


def hidden_functions(modules: Mapping[str, ModuleType]) -> Iterator[Description]:
    """What the modules can call but do not offer, with advice for a study that calls it."""
    for listed, module in modules.items():
        for name, value in vars(module).items():
            if callable(value) and not _is_public(name, value, module):
                advice = (
                    f"{Path(listed).name} has it, but offers only the public functions that it "
                    "defines, or else exactly those in its __all__. List it in __all__, "
                    "beside the others that the study calls"
                )
                yield Description(name, doc=advice, mark="hidden")


def _is_public(name: str, value: Any, module: ModuleType) -> bool:
    if hasattr(module, "__all__"):
        return name in module.__all__ and callable(value)
    if name.startswith("_") or not callable(value) or inspect.isclass(value):
        return False
    home = sys.modules.get(getattr(getattr(value, "pyfunc", value), "__module__", None) or "")
    in_package = getattr(home, "__name__", "").startswith(f"{module.__name__}.")
    if home is module or in_package or isinstance(value, partial):
        return True
    # One that a neighbour's decorator or factory made is not that neighbour's own.
    return is_own(home) and getattr(home, getattr(value, "__name__", name), None) is not value


def describe(name: str, function: Callable[..., Any], fingerprint: str) -> Description:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        signature = _ANY_ARGUMENTS
    if mark_of(function) == "vectorized" and "rng" in signature.parameters:
        raise InputError(
            f"{name} is vectorized, so it cannot take rng: each replicate has its own generator. "
            "Remove the decorator, or draw in the study's data and pass the draws in"
        )
    parameters = [
        parameter.replace(annotation=object, default=_default(parameter))
        for parameter in signature.parameters.values()
    ]
    doc = inspect.getdoc(function) or ""
    return Description(name, inspect.Signature(parameters), doc, fingerprint, mark_of(function))


def _default(parameter: inspect.Parameter) -> object:
    required = parameter.default is parameter.empty
    return parameter.empty if required else Default(reprlib.repr(parameter.default))
