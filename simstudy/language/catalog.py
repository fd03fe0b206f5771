"""Finding every built-in function."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from simstudy.core.registry import FUNCTIONS, NAMESPACES, Function

_PACKAGES = ("simstudy.distributions", "simstudy.methods", "simstudy.language")


@cache
def builtin_functions() -> Mapping[str, Function]:
    for package in _PACKAGES:
        folders = importlib.import_module(package).__path__
        for module in pkgutil.walk_packages(folders, f"{package}."):
            importlib.import_module(module.name)
    return FUNCTIONS


@cache
def namespace_functions(prefix: str) -> Mapping[str, Function]:
    """The functions under a prefix such as `scipy`, by their names without it."""
    builtin_functions()
    return {
        name.removeprefix(f"{prefix}."): function
        for load in NAMESPACES.get(prefix, ())
        for name, function in load().items()
    }
