"""From a function that is marked `@simstudy.compiled` to a kernel."""

import dis
import inspect
import linecache
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, pairwise
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from simstudy.core.errors import InputError
from simstudy.jit.fingerprint import code_fingerprint, names_in
from simstudy.jit.kernel import checked_kernel
from simstudy.providers.python.dict_returns import Keys, returning_tuples
from simstudy.providers.python.marks import mark_of
from simstudy.providers.python.median import median

_PLACE = re.compile(
    r'^(?:File "(.+)", line (\d+):|.*(?:Raised from|call at) (.+) \((\d+)\))$', re.M
)
_UNKNOWN_CALLEE = re.compile(r"Untyped global name '(\w+)'.*<class 'function'>")
_UNKNOWN_CALL = re.compile(r"found for signature:\s*>>> (.*)")


@dataclass(frozen=True)
class Compiled:
    """A kernel that takes the arguments of one call by position.

    If the function returns dicts, the kernel gives a tuple of their `entries` instead.
    """

    kernel: Callable[..., Any]
    entries: list[Keys]


@lru_cache(256)
def compile_kernel(function: Callable[..., Any], count: int, keywords: tuple[str, ...]) -> Compiled:
    """For a call with `count` arguments, of which the last are passed as `keywords`."""
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        raise InputError("@simstudy.compiled needs a plain function, with no other decorator")
    names, split = [f"argument{place}" for place in range(count)], count - len(keywords)
    call = inspect.signature(function).bind(
        *names[:split], **dict(zip(keywords, names[split:], strict=True))
    )
    defaults = {
        name: parameter.default
        for name, parameter in call.signature.parameters.items()
        if name not in call.arguments and parameter.default is not parameter.empty
    }
    call.arguments |= {name: f"default_{name}" for name in defaults}
    code, entries = returning_tuples(function)
    namespace = {f"default_{name}": default for name, default in defaults.items()}
    namespace |= {"__name__": __name__, "function": _Copies().kernel(function, code)}
    passed = ", ".join([*call.args, *call.kwargs.values()])
    exec(f"def call({', '.join(names)}): return function({passed})", namespace)
    namespace["call"].__qualname__ = f"call_{code_fingerprint(namespace['call'])[:16]}"
    return Compiled(checked_kernel(namespace["call"]), entries)


def compile_mistake(account: str) -> InputError:
    """Numba's account of why it cannot compile, cut down to the reason and the user's line."""
    account = re.sub(r"\x1b\[\d+m", "", account)
    reason = next(line for line in account.splitlines() if line and "Failed in " not in line)
    if callee := _UNKNOWN_CALLEE.search(account):
        reason = f"it calls {callee[1]}, which is not marked @simstudy.compiled"
    elif call := _UNKNOWN_CALL.search(account):
        reason = f"Numba does not know {call[1]}"
    lines = [f"it cannot be compiled: {reason.partition(' Raised from')[0]}"]
    if place := _PLACE.search(account):
        file, number = place[1] or place[3], int(place[2] or place[4])
        source = linecache.getline(file, number).strip()
        if source:
            lines.append(f"  {Path(file).name}, line {number}: {source}")
    lines.append("Write it in the NumPy that Numba knows, or remove @simstudy.compiled")
    return InputError("\n".join(lines))


class _Copies:
    """Compiled copies of marked functions, which call one another and leave the originals plain."""

    def __init__(self) -> None:
        self._made: dict[object, Any] = {}

    def kernel(self, function: FunctionType, code: CodeType) -> Any:
        if (function, code) in self._made:
            return self._made[function, code]
        names, namespace = names_in(code), {"__name__": __name__}
        cells = tuple(CellType() for _ in code.co_freevars)
        positional, defaults = _without_keyword_only(function, code)
        copy = FunctionType(positional, namespace, None, defaults, cells)
        # Machine code from the cache is linked by name, so each version needs its own.
        version = code_fingerprint((function, code, defaults, median))
        copy.__qualname__ = f"{code.co_name}_{version[:16]}"
        self._made[function, code] = kernel = checked_kernel(copy)
        for name in function.__globals__.keys() & names:
            namespace[name] = self._seen(function.__globals__[name], names)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._seen(original.cell_contents, names)
        enclosed = dict(zip(code.co_freevars, (cell.cell_contents for cell in cells), strict=True))
        if _draws_globally(code, namespace | enclosed):
            raise InputError(
                "it is compiled, so it cannot draw from np.random or random. "
                "Add a parameter rng, and draw from that"
            )
        return kernel

    def _seen(self, value: Any, names: list[str]) -> Any:
        """A global, as the copy sees it. `names` are the attributes that it may read."""
        if _is_marked(value):
            return self.kernel(value, value.__code__)
        if not isinstance(value, ModuleType) or not _leads_to_marked(value, names, set()):
            return value
        if (value, *names) not in self._made:
            self._made[value, *names] = copy = ModuleType(value.__name__)
            for name in vars(value).keys() & names:
                setattr(copy, name, self._seen(vars(value)[name], names))
        return self._made[value, *names]


def _without_keyword_only(
    function: FunctionType, code: CodeType
) -> tuple[CodeType, tuple[Any, ...] | None]:
    """The code and defaults with keyword-only parameters as ordinary ones.

    Numba cannot pass those by name, and before 0.67 gives them another argument's value.
    """
    if not code.co_kwonlyargcount:
        return code, function.__defaults__
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise InputError(
            "it is compiled, so it cannot mix keyword-only parameters with starred ones"
        )
    each = (parameter.default for parameter in inspect.signature(function).parameters.values())
    defaults = tuple(dropwhile(lambda default: default is inspect.Parameter.empty, each))
    count = code.co_argcount + code.co_kwonlyargcount
    return code.replace(co_argcount=count, co_kwonlyargcount=0), defaults


def _is_marked(value: object) -> bool:
    return isinstance(value, FunctionType) and mark_of(value) == "compiled"


def _leads_to_marked(module: ModuleType, names: list[str], seen: set[ModuleType]) -> bool:
    seen.add(module)
    members = [vars(module)[name] for name in names if name in vars(module)]
    inner = (each for each in members if isinstance(each, ModuleType) and each not in seen)
    return any(map(_is_marked, members)) or any(_leads_to_marked(m, names, seen) for m in inner)


def _draws_globally(code: CodeType, read: dict[str, Any]) -> bool:
    """Numba gives `np.random` and `random` its own generator, which no stream could start."""
    for first, second in pairwise(dis.get_instructions(code)):
        value = read.get(first.argval) if first.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else None
        if (
            (value is np and second.argval == "random")
            or (value is np.random or value is random)
            or isinstance(getattr(value, "__self__", None), np.random.RandomState | random.Random)
        ):
            return True
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return any(_draws_globally(each, read) for each in inner)
