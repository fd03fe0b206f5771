"""A user's function as a function of the language."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.originals import originals_of, with_originals
from simstudy.core.registry import Function
from simstudy.core.values import VOID, Value
from simstudy.providers.child.arguments import portable
from simstudy.providers.child.messages import CallRequest, CallResult, Default, Description, Rng
from simstudy.providers.child.shapes import check_shape
from simstudy.streams.address import Streams

_CONTEXT, _STREAMS = "__simstudy_context__", "__simstudy_streams__"
_Parameter = inspect.Parameter


def as_function(
    description: Description, provider: str, run: Callable[[CallRequest], CallResult]
) -> Function:
    drew = threading.Event()
    takes_rng = "rng" in description.signature.parameters
    signature = _signature(description.signature)

    def implementation(*args: Value, **kwargs: Value) -> Value:
        given = signature.bind(*args, **kwargs).arguments
        context, streams = given.pop(_CONTEXT), given.pop(_STREAMS)
        if context.faults.failed.all():
            return VOID
        if takes_rng:
            given["rng"] = Rng()
        outcome = run(_call(description, given, context, streams))
        if outcome.drew_globally:
            drew.set()
        # The key of its streams tells this call from others of the same function.
        check_shape((description.name, streams.keys[0].tobytes()), outcome.shape)
        _record(outcome.errors, context.fail, context.rows)
        _record(outcome.warnings, context.warn, context.rows)
        if outcome.value is None:
            return VOID
        return outcome.value if takes_rng or context.varying else _regular(outcome.value)

    implementation.__name__ = implementation.__qualname__ = description.name
    implementation.__doc__ = description.doc
    implementation.__annotations__ = {n: p.annotation for n, p in signature.parameters.items()}
    implementation.__signature__ = signature  # type: ignore[attr-defined]
    return Function(
        description.name,
        implementation,
        "user",
        costly=True,
        draws_unseen=not takes_rng,
        has_drawn=drew.is_set,
        provider=provider,
        fingerprint=description.fingerprint,
        fingerprint_of=description.fingerprint_of,
    )


def as_constant(description: Description, provider: str) -> Function:
    """An object of the user's, as a function without arguments."""
    name, fingerprint = description.name, description.fingerprint
    return Function(
        name, lambda: description.value, "user", provider=provider, fingerprint=fingerprint
    )


def _signature(users: inspect.Signature) -> inspect.Signature:
    parameters = [parameter for name, parameter in users.parameters.items() if name != "rng"]
    parameters.append(_Parameter(_CONTEXT, _Parameter.KEYWORD_ONLY, annotation=Context))
    parameters.append(_Parameter(_STREAMS, _Parameter.KEYWORD_ONLY, annotation=Streams))
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))


def _call(
    description: Description, given: dict[str, Any], context: Context, streams: Streams
) -> CallRequest:
    bound = description.signature.bind_partial()
    for name, value in given.items():
        kind, varying = description.signature.parameters[name].kind, name in context.varying
        if kind is _Parameter.VAR_POSITIONAL:
            bound.arguments[name] = [(part, varying) for part in value]
        elif kind is _Parameter.VAR_KEYWORD:
            bound.arguments[name] = {
                key: (part, varying or key in context.varying) for key, part in value.items()
            }
        elif not isinstance(value, Default):
            bound.arguments[name] = (value, varying)
    pairs = [*bound.args, *bound.kwargs.values()]
    return CallRequest(
        description.name,
        arguments=tuple(portable(value) for value, _ in pairs),
        keywords=tuple(bound.kwargs),
        varying=tuple(varying for _, varying in pairs),
        states=streams.states(),
        rows=np.flatnonzero(~context.faults.failed),
        confidence=context.confidence,
    )


def _record(by_row: dict[int, str], record: Callable[[Any, Any], None], rows: int) -> None:
    if by_row:
        messages = np.full(rows, None)
        messages[list(by_row)] = np.array(list(by_row.values()), object)
        record(messages.astype(bool), messages)


def _regular(value: Value) -> Value:
    """Give the arrays of a constant call a fixed length, as a literal list has."""
    return with_originals(_regular_arrays(value), originals_of(value))


def _regular_arrays(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _regular(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_regular, value))
    if type(value) is Batch and value.lengths is not None and np.ptp(value.lengths) == 0:
        return value.regular()
    return value
