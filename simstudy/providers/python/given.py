"""Functions and objects given from Python, packed so that another interpreter can load them."""

import inspect
import io
import marshal
import pickle
import pkgutil
import re
import reprlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from simstudy.core.errors import InputError
from simstudy.providers.python.importer import is_library, remember_lines
from simstudy.providers.python.values import SHARED, closure_of, globals_of

_HEADER = "# What was given from Python, for reading. The study runs from objects.pickle.\n"


class PickledObject(NamedTuple):
    """`called` tells a function that expressions call from a value that they pass on."""

    name: str
    called: bool
    content: bytes


class _Excerpt(NamedTuple):
    """A function's source, and where its code says that it stands."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class PackedObjects:
    pickled: bytes
    listing: bytes  # the same as source and values, for people and for `compare`


def pack(functions: Mapping[str, Any], objects: Mapping[str, Any]) -> PackedObjects:
    given, by_value = [], list[FunctionType]()
    for name, value in {**functions, **objects}.items():
        given.append(PickledObject(name, name in functions, _pickle(name, value, by_value)))
    excerpts = list(dict.fromkeys(filter(None, map(_excerpt, by_value))))
    values = {name: value for function in by_value for name, value in _values_read(function)}
    values |= {n: v for n, v in {**functions, **objects}.items() if not inspect.isfunction(v)}
    lines = "".join(f"# {name} = {_shown(value)}\n" for name, value in sorted(values.items()))
    lines += "".join(
        f"# {name} is {function.__name__}\n"
        for name, function in functions.items()
        if name != getattr(function, "__name__", name) and function.__name__.isidentifier()
    )
    listing = "\n".join([_HEADER + lines, *dict.fromkeys(dedent(own.text) for own in excerpts)])
    content = sys.version_info[:2], list(map(tuple, given)), list(map(tuple, excerpts))
    return PackedObjects(pickle.dumps(content), listing.encode())


def own_names(listing: str) -> dict[str, str]:
    """For each function that a study calls by a name of ours, the name that its author gave it."""
    return dict(re.findall(r"(?m)^# (_\w+) is (\w+)$", listing))


def unpack(pickled: bytes) -> list[tuple[PickledObject, Any]]:
    version, given, excerpts = pickle.loads(pickled)
    if version != sys.version_info[:2]:
        raise ImportError(f"its functions need Python {version[0]}.{version[1]}, which stored them")
    files: dict[str, dict[int, str]] = {}
    for file, first, text in excerpts:
        files.setdefault(file, {}).update(enumerate(text.splitlines(), first))
    for file, lines in files.items():
        remember_lines(file, "".join(f"{lines.get(n + 1, '')}\n" for n in range(max(lines))))
    return [(entry, pickle.loads(entry.content)) for entry in map(PickledObject._make, given)]


def _pickle(name: str, value: Any, by_value: list[FunctionType]) -> bytes:
    """Add the functions that are stored as code, and not by name, to `by_value`."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if id(part) in SHARED:
                return pkgutil.resolve_name, (SHARED[id(part)],)
            if isinstance(part, CodeType):  # cloudpickle would drop the file that tracebacks need
                return marshal.loads, (marshal.dumps(part),)
            reduced = super().reducer_override(part)
            if isinstance(part, FunctionType) and reduced is not NotImplemented:
                by_value.append(part)
            return reduced

    try:
        Pickler(file := io.BytesIO()).dump(value)
    except Exception as error:
        raise InputError(
            f"{name.lstrip('_')} cannot be sent to another process: {error}. Open files and "
            "connections inside the function, and not in a variable that it reads"
        ) from None
    return file.getvalue()


def _excerpt(function: FunctionType) -> _Excerpt | None:
    code = function.__code__
    with suppress(OSError, SyntaxError, TypeError):
        if not is_library(code.co_filename):
            lines, first = inspect.getsourcelines(code)
            return _Excerpt(code.co_filename, first, "".join(lines))
    return None


def _values_read(function: FunctionType) -> Iterator[tuple[str, Any]]:
    if not is_library(function.__code__.co_filename):
        for name, value in (globals_of(function) | closure_of(function)).items():
            if not isinstance(value, ModuleType | FunctionType | type) and id(value) not in SHARED:
                yield name, value


def _shown(value: Any) -> str:
    shortening = reprlib.Repr()
    shortening.maxother = shortening.maxstring = 200
    return re.sub(r" at 0x\w+|(\s)\s*", lambda m: " " if m[1] else "", shortening.repr(value))
