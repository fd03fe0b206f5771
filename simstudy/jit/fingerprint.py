"""What a kernel's machine code depends on: its own code, and all that it calls or reads.

Numba's own cache overlooks a changed callee, and a changed constant from another module.
"""

import hashlib
import inspect
from collections.abc import Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types

# The cache knows the versions of these, or their source.
_KNOWN_PACKAGES = ("builtins", "cmath", "math", "numba", "numpy", "operator", "simstudy.jit")


def code_fingerprint(kernel: object) -> str:
    """A hash that ignores comments, and where the code lies."""
    digest = hashlib.sha256()
    for part in _parts(kernel, (), {}):
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
        digest.update(b"\0")
    return digest.hexdigest()


def describe_type(kind: Any) -> str:
    """A Numba type as text. Its own name leaves out the fields of a named tuple."""
    if isinstance(kind, types.BaseTuple):
        return f"{kind}{getattr(kind, 'fields', '')}{[describe_type(part) for part in kind]}"
    return str(kind)


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that some code names, its inner functions included."""
    inner = (names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return list(dict.fromkeys([*code.co_names, *(name for names in inner for name in names)]))


def _parts(value: Any, names: tuple[str, ...], seen: dict[object, int]) -> Iterator[object]:
    """`names` are the attributes that may be read from a module."""
    if isinstance(value, ModuleType):
        yield from _module_parts(value, names, seen)
    elif isinstance(value, np.ndarray):
        yield from (value.dtype, value.shape, value.strides, value.tobytes())
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", ())
        for item in value:
            yield from _parts(item, names, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, CodeType):
        yield value.co_code
        yield value.co_names, value.co_varnames, value.co_argcount, value.co_exceptiontable
        yield from _parts(value.co_consts, (), seen)
    elif isinstance(value, Enum):
        yield from _parts(type(value), (), seen)
        yield value.name
    elif isinstance(value, type):
        members = [(each.name, each.value) for each in value] if issubclass(value, Enum) else ()
        yield value, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ()), members
    elif callable(value):
        yield from _callable_parts(value, seen)
    else:
        yield type(value), value


def _module_parts(
    module: ModuleType, names: tuple[str, ...], seen: dict[object, int]
) -> Iterator[object]:
    yield module.__name__
    if not _is_known(module.__name__) and (module, names) not in seen:
        seen[module, names] = len(seen)
        for name in names:
            if name in vars(module):
                yield from _parts(vars(module)[name], names, seen)


def _callable_parts(value: Any, seen: dict[object, int]) -> Iterator[object]:
    if id(value) in seen:
        yield seen[id(value)]
        return
    seen[id(value)] = len(seen)
    function = inspect.unwrap(value)
    module = getattr(function, "__module__", None) or ""
    if _is_known(module) and not hasattr(value, "py_func"):
        yield module, getattr(function, "__qualname__", getattr(function, "__name__", ""))
    elif isinstance(function, FunctionType):
        yield from _parts(tuple(sorted(getattr(value, "targetoptions", {}).items())), (), seen)
        yield from _function_parts(function, seen)
    else:
        yield value


def _function_parts(function: FunctionType, seen: dict[object, int]) -> Iterator[object]:
    names = tuple(names_in(function.__code__))
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    read = tuple(
        (name, function.__globals__[name]) for name in names if name in function.__globals__
    )
    yield function.__qualname__
    yield from _parts((function.__code__, function.__defaults__, cells, read), names, seen)


def _is_known(module: str) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in _KNOWN_PACKAGES)
