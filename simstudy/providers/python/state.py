"""Noticing what the user's functions leave behind between calls."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from simstudy.providers.child.messages import State
from simstudy.providers.python.importer import is_library, is_own
from simstudy.providers.python.values import (
    CACHED_FUNCTION,
    SHARED,
    ValueHasher,
    as_pickled,
    cache_of,
    closure_of,
    globals_of,
)

_DEPTH = 8  # to which dicts and objects are taken apart
_FREE_SECONDS = 0.5  # for looking, after which it gets a share of the time
_SHARE_OF_TIME = 0.02


class StateWatch:
    """Hashes the globals, closures, defaults and caches of the user's modules and functions."""

    def __init__(
        self, listed: Iterable[ModuleType], functions: Mapping[str, Callable[..., Any]]
    ) -> None:
        self._listed = list(listed)
        self._modules: dict[str, ModuleType] = {}
        self._imported = 0
        self._functions = functions
        self._spent = 0.0
        self._first = self._last = self._look()

    def changes(self, urgent: bool) -> tuple[State, State]:
        """The parts that have changed since the code was loaded, and since the last look."""
        if not urgent and self._spent > _FREE_SECONDS + _SHARE_OF_TIME * time.process_time():
            return {}, {}
        before, self._last = self._last, self._look()
        return _differences(self._first, self._last), _differences(before, self._last)

    def _look(self) -> State:
        began, state = time.process_time(), State()
        for name, value in self._variables():
            try:
                state[name] = dict(_hashed_parts(value, ValueHasher(follow_globals=False)))
            except RecursionError:
                continue
        self._spent += time.process_time() - began
        return state

    def _variables(self) -> Iterator[tuple[str, Any]]:
        waiting, seen = [(n.lstrip("_"), f) for n, f in self._functions.items()], set()
        for module in self._current_modules():
            own = list(vars(module).items())
            waiting += [(f"{module.__name__}.{n}", v) for n, v in own if not n.startswith("__")]
        while waiting:
            name, value = waiting.pop()
            if isinstance(value, ModuleType) or (callable(value) and id(value) in seen):
                continue
            if isinstance(value, CACHED_FUNCTION) and not self._is_library(value):
                yield f"the cache of {value.__name__}", cache_of(value)
                waiting.append((name, value.__wrapped__))
            elif isinstance(value, FunctionType | type | partial):
                waiting += [] if self._is_library(value) else self._held_by(name, value)
            else:
                yield name, value
            seen.add(id(value))

    def _current_modules(self) -> Iterable[ModuleType]:
        if self._imported != len(sys.modules):  # a call may import more of them
            self._imported = len(sys.modules)
            own = filter(is_own, list(sys.modules.values()))
            self._modules = {module.__name__: module for module in [*self._listed, *own]}
        return self._modules.values()

    def _is_library(self, value: Any) -> bool:
        home = getattr(value, "__module__", None)
        return home not in self._modules and not isinstance(value, partial) and _is_installed(home)

    def _held_by(self, name: str, value: Any) -> list[tuple[str, Any]]:
        held = {
            key: part for key, part in vars(value).items() if not key.startswith(("__", "_abc"))
        }
        if isinstance(value, partial):
            held |= {"func": value.func, "args": value.args, "keywords": value.keywords}
        if not isinstance(value, FunctionType):
            return [(f"{name}.{key}", part) for key, part in held.items()]
        held |= closure_of(value) | {"defaults": (value.__defaults__, value.__kwdefaults__)}
        parts = [(f"{key} in {name}", part) for key, part in held.items()]
        if not any(value.__globals__ is vars(module) for module in self._modules.values()):
            parts += [(f"{key} in {name}", part) for key, part in globals_of(value).items()]
        return parts


def _hashed_parts(value: Any, hasher: ValueHasher) -> Iterator[tuple[str, str]]:
    """A path and a hash for each part of a value.

    Dicts go key by key, so two caches can agree though each has entries that the other lacks.
    """
    waiting, opened = [("", value, 0)], dict[int, object]()
    while waiting:
        path, value, depth = waiting.pop()
        if id(value) in opened:
            continue
        if depth == _DEPTH or (parts := _parts(value, hasher)) is None:
            yield path, hasher.hash(value)
        else:
            opened[id(value)] = value  # kept, so that no other object gets its id
            waiting += [(f"{path}/{key}", part, depth + 1) for key, part in parts]


def _parts(value: Any, hasher: ValueHasher) -> list[tuple[object, Any]] | None:
    if isinstance(value, dict):
        return [(hasher.hash(key), part) for key, part in list(value.items())]
    if type(value) is tuple and any(isinstance(part, dict | tuple) for part in value[:_DEPTH]):
        return list(enumerate(value))
    is_code = callable(value) or isinstance(value, ModuleType)
    if hasattr(value, "__dict__") and not is_code and id(value) not in SHARED:
        return list(enumerate(as_pickled(value)))
    return None


def _is_installed(module: str | None) -> bool:
    """A module without a file is built in. What was given from Python belongs to `__main__`."""
    home = sys.modules.get(module or "") if module != "__main__" else None
    return home is not None and is_library(getattr(home, "__file__", None) or os.__file__)


def _differences(before: State, after: State) -> State:
    changed = {
        name: dict(parts.items() - before.get(name, {}).items())
        for name, parts in after.items()
        if parts != before.get(name)
    }
    return {name: parts for name, parts in changed.items() if parts}
