"""Giving a statistic of one vector the argument `axis`, for each column or row of a matrix."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric, Vector
from simstudy.core.registry import Implementation, register
from simstudy.core.values import noun_of

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_DOC = "\n\nFor a matrix, `axis=0` gives a value for each column, and `axis=1` one for each row."


def statistic(example: str) -> Callable[[Implementation], Implementation]:
    """Register a statistic whose first parameter is `x`. Python still sees the plain function."""

    def decorate(function: Implementation) -> Implementation:
        register("statistic", example)(_with_axis(function))
        return function

    return decorate


def _with_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    first, *others = inspect.signature(function).parameters.values()
    takes_context = any(parameter.annotation is Context for parameter in others)
    takes_vector = first.annotation == Vector

    def plain(x: Any, arguments: Any, options: dict[str, Any], context: Context) -> Any:
        if takes_vector and x.ndim != 1:
            advice = ". Give axis=0 or axis=1, or flatten(x)" if x.ndim == 2 else ""
            raise InputError(f"x must be a vector of numbers, not {x.noun}{advice}")
        x = x.spread(context.rows) if takes_vector else x
        return function(x, *arguments, **options, **({"context": context} if takes_context else {}))

    @functools.wraps(function)
    def along(
        x: Any, *arguments: Any, axis: int | None = None, context: Context, **options: Any
    ) -> Any:
        if axis is None or _checked_axis(x, axis) is None:
            return plain(x, arguments, options, context)
        x, by_column = x.spread(context.rows), axis % 2 == 0
        vectors, origin = columns_as_rows(x) if by_column else _rows_as_rows(x)
        inner = replace(context, faults=Faults(len(origin)))
        own = [_repeated(argument, origin) for argument in arguments]
        found = plain(vectors, own, {n: _repeated(v, origin) for n, v in options.items()}, inner)
        found = found if isinstance(found, Batch) else Batch.of(found)
        if found.ndim:
            raise InputError("with axis, it must give one number for each column or row")
        context.faults.absorb_part(inner.faults, origin)
        shape = x.rows, x.shape[1 if by_column else 0]
        return found.like(found.data.reshape(shape), None if by_column else x.lengths)

    parameters = [
        first.replace(annotation=Numeric) if takes_vector else first,
        *(parameter for parameter in others if parameter.annotation is not Context),
        inspect.Parameter("axis", _KEYWORD, default=None, annotation=int | None),
        inspect.Parameter("context", _KEYWORD, annotation=Context),
    ]
    along.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    along.__doc__ = inspect.cleandoc(function.__doc__ or "") + _DOC
    return along


def columns_as_rows(x: Batch) -> tuple[Batch, Ints]:
    """A vector for each column of each replicate's matrix, and the replicate that it came from."""
    origin = np.arange(x.rows).repeat(x.shape[1])
    columns = x.data.swapaxes(1, 2).reshape(len(origin), x.shape[0])
    return x.like(columns, None if x.lengths is None else x.lengths[origin]), origin


def _rows_as_rows(x: Batch) -> tuple[Batch, Ints]:
    origin = np.arange(x.rows).repeat(x.shape[0])
    return x.like(x.data.reshape(len(origin), x.shape[1])), origin


def _checked_axis(x: Any, axis: int) -> int | None:
    """The axis of a matrix, or `None` for the only one of a vector."""
    if not isinstance(x, Batch) or not x.ndim:
        raise InputError(f"axis needs a matrix, not {noun_of(x)}")
    if not -x.ndim <= axis < x.ndim:
        choices = "0 (for each column) or 1 (for each row)" if x.ndim == 2 else "0 for a vector"
        raise InputError(f"axis must be {choices}, not {axis}")
    return axis if x.ndim == 2 else None


def _repeated(argument: Any, origin: Ints) -> Any:
    """An argument of each replicate as one of each of its columns or rows."""
    if isinstance(argument, Batch):
        return argument.take(origin).spread(len(origin))
    return argument[origin] if isinstance(argument, np.ndarray) else argument
