"""Every value that a draw can take in each row, with its probability."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.values import row_groups
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.size import lined_up

_Listing: TypeAlias = tuple[Floats, Floats]  # values, and their probabilities


def list_draw(
    dist: Distribution, drawn: Batch, failed: Bools, check_count: Callable[[int], None]
) -> tuple[Ints, Batch, Floats]:
    """For each possibility: the row that it belongs to, its value and its probability there.

    `drawn` is one real draw in each row, which lends its shape. A failed row has one possibility.
    `check_count` may refuse a number of possibilities before they are made.
    """
    sizes = None if drawn.lengths is None else drawn.sizes
    keys = [failed, *_keys(dist), *([] if sizes is None else [sizes])]
    origins, values, chances, count = [], [], [], 0
    known: dict[object, _Listing] = {}
    for rows in row_groups(keys):
        elements = []
        if not failed[rows[0]]:
            for element in _elements(dist.take(rows[:1]), drawn, drawn.row(rows[0]).size, known):
                elements.append(element)
                if len(element[1]) > 1:
                    check_count(count + len(rows) * math.prod(len(p) for _, p in elements))
        table, chance = _crossed(elements, math.prod(drawn.shape))
        count += len(rows) * len(chance)
        origins.append(rows.repeat(len(chance)))
        values.append(np.tile(table, (len(rows), 1)))
        chances.append(np.tile(chance, len(rows)))
    order = np.argsort(origin := np.concatenate(origins), kind="stable")
    data = np.concatenate(values)[order].reshape(count, *drawn.shape)
    listed = drawn.like(data, None if sizes is None else sizes[origin[order]])
    return origin[order], listed, np.concatenate(chances)[order]


def _elements(
    dist: Distribution, drawn: Batch, count: int, known: dict[object, _Listing]
) -> Iterator[_Listing]:
    """The listing of each element of one row's draw. `known` spares making any twice."""
    vectors = [parameter for parameter in dist.parameters if parameter.ndim]
    spread = [np.broadcast_to(lined_up(v, drawn.shape)[0], drawn.shape).flat for v in vectors]
    common = tuple(batch.row(0).tobytes() for batch in _batches(dist) if batch not in vectors)
    for place in range(count):
        numbers = [values[place] for values in spread]
        if (key := (common, np.array(numbers).tobytes())) not in known:
            pairs = zip(vectors, numbers, strict=True)
            known[key] = _listed(_with(dist, {id(v): v.like([x]) for v, x in pairs}), drawn)
        yield known[key]


def _listed(dist: Distribution, drawn: Batch) -> _Listing:
    if any(np.isnan(parameter.data).any() for parameter in dist.parameters):
        return np.array([np.nan]), np.ones(1)
    values, chances = dist.outcomes()
    return (values.recoded(drawn.levels) if drawn.kind is Kind.TEXT else values).data, chances


def _crossed(elements: list[_Listing], width: int) -> tuple[Floats, Floats]:
    """Every combination of independent elements, the last changing fastest."""
    count = run = math.prod(len(chances) for _, chances in elements)
    table, chance = np.full((count, width), np.nan), np.ones(count)
    for place, (values, chances) in enumerate(elements):
        run //= len(chances)
        picks = np.arange(count) // run % len(chances)
        table[:, place] = values[picks]
        chance *= chances[picks]
    return table, chance


def _keys(dist: Distribution) -> Iterator[np.ndarray[Any, Any]]:
    """Columns in which rows agree if they have the same distribution."""
    for batch in (batch for batch in _batches(dist) if batch.rows > 1):
        yield from batch.data.reshape(batch.rows, -1).T
        yield from [] if batch.lengths is None else [batch.lengths]


def _batches(part: Any) -> Iterator[Batch]:
    if isinstance(part, Batch):
        yield part
    elif isinstance(part, Distribution | tuple):
        for inner in part if isinstance(part, tuple) else _fields(part).values():
            yield from _batches(inner)


def _with(part: Any, replacements: dict[int, Batch]) -> Any:
    """A distribution in which some batches, known by their identity, are replaced."""
    if isinstance(part, Distribution):
        changed = {name: _with(inner, replacements) for name, inner in _fields(part).items()}
        return dataclasses.replace(part, **changed)
    if isinstance(part, tuple):
        return tuple(_with(inner, replacements) for inner in part)
    return replacements.get(id(part), part)


def _fields(dist: Distribution) -> dict[str, Any]:
    return {field.name: getattr(dist, field.name) for field in dataclasses.fields(dist)}
