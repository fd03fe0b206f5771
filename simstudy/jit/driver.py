"""Running a plain function of one replicate over a batch.

Examples
--------
>>> class Spread(NamedTuple):
...     centre: float
...     deviations: Floats
>>> @kernel
... def spread(x: Floats, power: float) -> Spread:
...     return Spread(x.mean(), np.abs(x - x.mean()) ** power)
>>> found = over_rows(spread, batch, 2.0)
>>> found["centre"].data, found["deviations"].lengths
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.values import Value
from simstudy.jit.fingerprint import code_fingerprint
from simstudy.jit.intrinsics import announce, borrowed
from simstudy.jit.kernel import kernel
from simstudy.jit.packing import PackedRows, pack


class CompileError(Exception):
    """Holds Numba's own account, which names files and lines."""


@dataclass(frozen=True)
class PerRow:
    """An array of any type with the rows on its first axis, or one row that stands for all.

    `lengths` cut the next axis, as in a ragged batch.
    """

    array: NDArray[Any]
    lengths: Ints | None = None


@dataclass(frozen=True)
class RowGenerator:
    """Becomes a `numpy.random.Generator` that starts from each row's SFC64 state."""

    states: Words


def over_rows(function: Callable[..., Any], *arguments: Any) -> Value:
    """Call a kernel once for each row, and gather what it returns.

    Parameters
    ----------
    function
        Returns a number, a truth value, an array, or a tuple of those, maybe named or nested. It
        must not write to its arguments. It reports a failure in what it returns: Numba does not
        free the arrays of a function that raises.
    arguments
        From a `Batch` or a `PerRow` it gets its own row, C-contiguous and without padding.
        Anything else is passed as it is.

    Returns
    -------
    A batch for each number or array, in a dict for a named tuple. Arrays whose lengths differ give
    a ragged batch, padded with `nan`. If all arguments are shared, so is the result.
    """
    packed, raised = try_rows(function, arguments, np.arange(max(map(_row_count, arguments))))
    if raised:
        raise next(iter(raised.values()))
    return packed.value()


def try_rows(
    function: Callable[..., Any], arguments: Sequence[Any], labels: Ints, note: Ints | None = None
) -> tuple[PackedRows, dict[int, Exception]]:
    """As `over_rows`, for a function that may raise, or return anything.

    Parameters
    ----------
    labels
        A number for each row, ascending from 0 or more. The exceptions are given by these.
    note
        Its first element shows the label of the row at work, and -1 while compiling.

    Raises
    ------
    CompileError
        If Numba cannot compile the function for these arguments.
    """
    passed = [_passed(argument) for argument in arguments]
    loop = _loop(function, tuple(form for form, _ in passed))
    flat = [part for _, parts in passed for part in parts]
    note = np.zeros(1, np.int64) if note is None else note
    packed, raised, row = PackedRows(len(labels)), {}, 0
    while row < len(labels):
        note[0] = -1
        try:
            row, last = loop(row, labels, note, packed.values, packed.shapes, *flat)
        except Exception as error:
            if note[0] < 0:
                raise CompileError(str(error)) from error
            raised[int(note[0])] = error.with_traceback(None)
            row = int(np.searchsorted(labels, note[0]))
        else:
            packed.put(row, last)
        row += 1
    return packed, raised


def _row_count(argument: Any) -> int:
    if isinstance(argument, RowGenerator):
        return len(argument.states)
    if isinstance(argument, Batch):
        return argument.rows
    return len(argument.array) if isinstance(argument, PerRow) else 1


@dataclass(frozen=True)
class _Form:
    """How the loop takes one argument, as code in which `{0}` is the argument's name."""

    arrays: tuple[str, ...]
    others: tuple[str, ...]
    value: str
    before: str = "pass"


_CONSTANT = _Form((), ("{0}",), "{0}")
_NUMBER = _Form(("{0}",), (), "{0}[min(row, len({0}) - 1)]")
_ARRAY = _Form(
    ("{0}", "{0}_lengths"),
    (),
    "{0}[min(row, len({0}) - 1)][: {0}_lengths[min(row, len({0}_lengths) - 1)]]",
)
_GENERATOR = _Form(
    ("{0}_states", "{0}_state"),
    ("{0}",),
    "{0}",
    "for word in range(5): {0}_state[word] = {0}_states[row, word % 4] * np.uint64(word < 4)",
)


def _passed(argument: Any) -> tuple[_Form, tuple[Any, ...]]:
    if isinstance(argument, RowGenerator):
        bits = np.random.SFC64(0)
        # Four words, then the spare half of a word, which must not carry over to the next row.
        state = np.ctypeslib.as_array((ctypes.c_uint64 * 5).from_address(bits.ctypes.state_address))
        return _GENERATOR, (argument.states, state, np.random.Generator(bits))
    if isinstance(argument, Batch):
        argument = PerRow(argument.data, argument.lengths)
    if not isinstance(argument, PerRow):
        return _CONSTANT, (argument,)
    array = np.require(argument.array, requirements=["C", "W"])  # so that one signature serves
    if array.ndim == 1:
        return _NUMBER, (array,)
    lengths = [array.shape[1]] if argument.lengths is None else argument.lengths
    return _ARRAY, (array, np.require(lengths, np.int64, ["C", "W"]))


@lru_cache(1024)
def _loop(function: Callable[..., Any], forms: tuple[_Form, ...]) -> Callable[..., Any]:
    """A kernel that goes on until a value finds no room, or the last one, and returns that."""
    namespace = {"__name__": __name__, "np": np, "borrowed": borrowed, "pack": pack}
    namespace |= {"announce": announce, "function": function}
    exec(compile("\n".join(_loop_source(forms)), __file__, "exec"), namespace)
    loop: Any = namespace["loop"]
    # Machine code from the cache is linked by name, so each function's loop needs its own.
    loop.__qualname__ = f"loop_{code_fingerprint((function, tuple(map(repr, forms))))[:16]}"
    compiled: Callable[..., Any] = kernel(loop)
    return compiled


def _loop_source(forms: Sequence[_Form]) -> Iterator[str]:
    named = [(form, f"argument{place}") for place, form in enumerate(forms)]
    own = [part.format(name) for form, name in named for part in form.arrays + form.others]
    arrays = [part.format(name) for form, name in named for part in form.arrays]
    yield f"def loop(row, labels, note, values, shapes, {', '.join(own)}):"
    for array in ["labels", "note", "values", "shapes", *arrays]:
        yield f"    {array} = borrowed({array})"  # or an exception would leak the whole batch
    yield "    while True:"
    yield "        announce(note, labels[row])"
    yield from (f"        {form.before.format(name)}" for form, name in named)
    yield f"        value = function({', '.join(form.value.format(name) for form, name in named)})"
    yield "        if row + 1 == len(labels) or not pack(value, values, shapes, row):"
    yield "            return row, value"
    yield "        row += 1"
