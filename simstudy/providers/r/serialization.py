"""The part of R's `serialize` format that requests and replies need (R Internals, section 1.8).

| Python | R |
|---|---|
| `None` | `NULL` |
| a flat array of `float64`, `int32` or `bool`, or one such value | a vector of that type |
| `Strings`, or one `str` | a character vector |
| `bytes` | a raw vector |
| a list, a dict | a list without or with names |

Logical vectors are read as `int32`, in which `NA_INTEGER` is missing.
"""

import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

NA_INTEGER = -(2**31)

_SYMBOL, _PAIR, _CHARACTERS, _LOGICAL, _INTEGER, _DOUBLE = 1, 2, 9, 10, 13, 14
_STRINGS, _LIST, _RAW, _NULL, _REFERENCE = 16, 19, 24, 254, 255
_HAS_ATTRIBUTES, _HAS_TAG, _UTF_8 = 1 << 9, 1 << 10, 1 << 15
_HEADER = b"B\n" + struct.pack("=3i", 2, 0x040000, 0x020300)  # native byte order, version 2
_TYPES = {"b": (_LOGICAL, np.int32), "i": (_INTEGER, np.int32), "f": (_DOUBLE, np.float64)}
_WORD = struct.Struct("=i")


class Strings(tuple[str, ...]):
    """A character vector."""


def dump(value: Any, file: BinaryIO) -> None:
    file.write(_HEADER)
    file.writelines(_chunks(value))


def _chunks(value: Any) -> Iterator[Any]:
    if value is None:
        yield _WORD.pack(_NULL)
    elif isinstance(value, str | Strings):
        words = [value] if isinstance(value, str) else value
        yield _words(_STRINGS, len(words))
        yield from map(_characters, words)
    elif isinstance(value, bytes):
        yield from (_words(_RAW, len(value)), value)
    elif isinstance(value, list):
        yield _words(_LIST, len(value))
        for part in value:
            yield from _chunks(part)
    elif isinstance(value, dict):
        yield from _named_list(value)
    else:
        code, dtype = _TYPES[np.asarray(value).dtype.kind]
        array = np.ascontiguousarray(value, dtype).ravel()
        yield from (_words(code, len(array)), array.data)


def _named_list(parts: dict[str, Any]) -> Iterator[Any]:
    yield _words(_LIST | _HAS_ATTRIBUTES, len(parts))
    for part in parts.values():
        yield from _chunks(part)
    yield _words(_PAIR | _HAS_TAG, _SYMBOL) + _characters("names")
    yield from _chunks(Strings(parts))
    yield _WORD.pack(_NULL)


def _words(*words: int) -> bytes:
    return struct.pack(f"={len(words)}i", *words)


def _characters(text: str) -> bytes:
    encoded = text.replace("\0", "").encode(errors="backslashreplace")
    return _words(_CHARACTERS | _UTF_8, len(encoded)) + encoded


def load(file: BinaryIO) -> Any:
    """Read a value whose only attributes are names. Those of a vector are dropped."""
    file.read(len(_HEADER))
    return _read(file)


def _read(file: BinaryIO) -> Any:
    flags = _word(file)
    code = flags & 0xFF
    if code in (_NULL, _REFERENCE):  # the only symbol, and so the only reference, is `names`
        return None
    if code == _SYMBOL:
        return _read(file)
    if code == _PAIR:
        _tag, names, _end = _read(file), _read(file), _read(file)
        return names
    value = _read_vector(code, _word(file), file)
    names = _read(file) if flags & _HAS_ATTRIBUTES else None
    return dict(zip(names, value, strict=True)) if code == _LIST and names is not None else value


def _read_vector(code: int, size: int, file: BinaryIO) -> Any:
    if code == _CHARACTERS:
        return None if size < 0 else file.read(size).decode(errors="backslashreplace")
    if code == _RAW:
        return file.read(size)
    if code in (_STRINGS, _LIST):
        return [_read(file) for _ in range(size)]
    dtype = np.dtype(np.float64 if code == _DOUBLE else np.int32)
    return np.frombuffer(file.read(size * dtype.itemsize), dtype)


def _word(file: BinaryIO) -> int:
    word: int = _WORD.unpack(file.read(_WORD.size))[0]
    return word
