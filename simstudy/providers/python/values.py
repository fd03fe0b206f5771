"""Hashing live Python values by what they hold, the same in every process."""

import copyreg
import gc
import hashlib
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from simstudy.providers.python.importer import is_library, is_own

CACHED_FUNCTION = type(lru_cache(print))
#: Each process has its own of these, so they count by name and are never copied.
SHARED = {
    id(pkgutil.resolve_name(name)): name
    for name in ("os:environ", "random:_inst", "numpy.random.mtrand:_rand")
}
_SCALARS = (type(None), type(...), bool, int, float, complex, str, bytes, bytearray, range)
#: What a class holds that says nothing of what it does.
_BOOKKEEPING = frozenset(
    [
        "__dict__",
        "__weakref__",
        "__doc__",
        "__module__",
        "__firstlineno__",
        "__slotnames__",
        "_abc_impl",
    ]
)


class ValueHasher:
    """What can be imported counts by its name. Other functions and classes count by their code.

    Attributes
    ----------
    names
        Those that the values mention, and that may be defined in the user's modules.
    holds_own_module
        One of those modules is itself among the values.
    """

    def __init__(self, follow_globals: bool = True) -> None:
        self.names: set[str] = set()
        self.holds_own_module = False
        self._follow_globals = follow_globals
        self._hashes: dict[int, tuple[object, str]] = {}  # the object is kept, so its id is too

    def hash(self, value: Any) -> str:
        if type(value) in _SCALARS:
            if type(value) is str and value.isidentifier():
                self.names.add(value)
            return hex(value) if type(value) is int else repr(value)
        if id(value) not in self._hashes:
            self._hashes[id(value)] = value, "itself"
            content = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                content.update(part if isinstance(part, bytes) else f"{part}\n".encode())
            self._hashes[id(value)] = value, content.hexdigest()[:32]
        return self._hashes[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if type(value) in (list, tuple):
            yield from map(self.hash, value)
        elif type(value) in (set, frozenset):
            yield from sorted(map(self.hash, value))
        elif type(value) in (dict, MappingProxyType):
            yield from (self.hash(part) for pair in list(value.items()) for part in pair)
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (value.dtype.descr, value.shape, value.tobytes())
        elif isinstance(value, ModuleType):
            self.holds_own_module |= is_own(value)
            yield value.__name__
        elif id(value) in SHARED:
            yield SHARED[id(value)]
        elif isinstance(value, FunctionType | type | CACHED_FUNCTION) and _is_importable(value):
            self.names.add(value.__qualname__.partition(".")[0])
            yield f"{value.__module__}.{value.__qualname__}"
        else:
            yield from map(self.hash, self._contents(value))

    def _contents(self, value: Any) -> list[Any]:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):
            return _code(value)
        if isinstance(value, type):
            members = sorted((k, v) for k, v in vars(value).items() if k not in _BOOKKEEPING)
            return [value.__name__, type(value), value.__bases__, members]
        if isinstance(value, property):
            return [value.fget, value.fset, value.fdel]
        if isinstance(value, staticmethod | classmethod | CACHED_FUNCTION):
            return [value.__wrapped__]
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return [value.py_func, value.targetoptions]  # its pickle holds a random id
        return as_pickled(value)

    def _function(self, function: FunctionType) -> list[Any]:
        found = sorted(globals_of(function).items()) if self._follow_globals else []
        own = {k: v for k, v in vars(function).items() if not k.startswith("__signature")}
        defaults = function.__defaults__, function.__kwdefaults__
        code = _code(function.__code__, function.__doc__)
        return [code, defaults, closure_of(function), found, own]


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is empty
            found[name] = cell.cell_contents
    return found


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The global variables that a function's code names, with their values."""
    names = _names_in(function.__code__)
    return {name: value for name, value in function.__globals__.items() if name in names}


def cache_of(function: Any) -> dict[Any, Any]:
    """What `functools.cache` or `lru_cache` holds, which only the garbage collector is shown."""
    held = gc.get_referents(function)
    tables = [part for part in held if type(part) is dict and part is not vars(function)]
    if function.cache_info().maxsize is None:
        return dict(tables[-1])
    following = {id(key): result for key, result in reversed(list(pairwise(held)))}
    return {key: following.get(id(key)) for key in tables[-1]}


def _code(code: CodeType, doc: str | None = None) -> list[Any]:
    """The parts of a code object to hash: not its file, its line numbers or its docstring."""
    constants = [
        "" if place == 0 and doc and c == doc else c for place, c in enumerate(code.co_consts)
    ]
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return [code.co_code, code.co_exceptiontable, constants, counts, names]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)


def _is_importable(value: Any) -> bool:
    found: Any = sys.modules.get(getattr(value, "__module__", None) or "")
    if (
        isinstance(value, FunctionType)
        and is_library(value.__code__.co_filename)
        and not value.__closure__
    ):
        return True
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value


def as_pickled(value: Any) -> list[Any]:
    """What `pickle` would store. An open file or a lock has only its type."""
    try:
        reduce: Any = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
    except Exception:
        return []
    parts = [reduced] if isinstance(reduced, str) else reduced
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
