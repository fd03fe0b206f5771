"""The built-in functions, which register themselves as their modules are imported."""

import importlib
import re
from collections.abc import Iterator, Mapping
from functools import cache

from simstudy.core.bundled import source_files
from simstudy.core.catalogue import Catalogue
from simstudy.core.registry import FUNCTIONS, NAMESPACES, Function

_PACKAGES = ("library", "language")
_DEFINITION = re.compile(rb"\n(?:def|class) (\w+)\(")
_GIVEN_NAME = re.compile(rb'\(\s*"(\w+)",')


class _LazyFunctions(Mapping[str, Function]):
    def __getitem__(self, name: str) -> Function:
        if (function := _find(name)) is None:
            raise KeyError(name)
        return function

    def __iter__(self) -> Iterator[str]:
        return iter(builtin_functions())

    def __len__(self) -> int:
        return len(builtin_functions())


def _find(name: str) -> Function | None:
    """One function. Modules that seem to define it come first, so that a run imports few."""
    for module in _modules():
        if name in FUNCTIONS:
            return FUNCTIONS[name]
        if name.encode() in _seemingly_defined(module):
            importlib.import_module(module)
    return FUNCTIONS.get(name) or builtin_functions().get(name)


@cache
def builtin_functions() -> Mapping[str, Function]:
    for module in _modules():
        importlib.import_module(module)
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


@cache
def _modules() -> dict[str, bytes]:
    """Each module's source. The plainer functions come first: those in no subpackage."""
    files = source_files()
    paths = [path for name in _PACKAGES for path in files if path[0] == name]
    return {
        ".".join(["simstudy", *path]).removesuffix(".py"): files[path]
        for path in sorted(paths, key=len)
        if path[-1][0].islower()
    }


@cache
def _seemingly_defined(module: str) -> set[bytes]:
    source = _modules()[module]
    names = {name.lower().rstrip(b"_") for name in _DEFINITION.findall(source)}
    return names.union(_GIVEN_NAME.findall(source))


BUILTIN = Catalogue(_LazyFunctions(), namespace_functions)
