"""Distributions over listed values, and sampling from a population."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints, Words
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.core.registry import register
from simstudy.distributions import samplers
from simstudy.distributions.base import NOT_LISTABLE, ZERO, Distribution, moved
from simstudy.distributions.family import Probability
from simstudy.distributions.functions import Count
from simstudy.distributions.interval import Moments
from simstudy.distributions.mixture import Mixture, columns_of
from simstudy.distributions.search import FUZZ
from simstudy.distributions.size import Size
from simstudy.streams.address import Streams
from simstudy.streams.bits import state_of
from simstudy.streams.variates import next_below

_FEW = 8  # values that are gone through sooner than bisected


@dataclass(frozen=True, eq=False)
class Finite(Distribution):
    """The elements of a vector or the rows of a matrix, equally likely unless there are `probs`."""

    values: Batch
    probs: Batch | None = None

    @property
    def parameters(self) -> list[Batch]:
        return []

    @property
    def kind(self) -> Kind:
        return self.values.kind

    @property
    def discrete(self) -> bool:
        return True

    @property
    def columns(self) -> int:
        return self.values.shape[1] if self.values.ndim == 2 else 0

    @property
    def form(self) -> object:
        return self.probs is None

    def affine(self, scale: Batch, shift: Batch) -> Distribution:
        if scale.ndim or shift.ndim:
            return super().affine(scale, shift)
        return Finite(moved(self.values, scale, shift), self.probs)

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        if self.probs is None:
            places = size.filled(samplers.integers, streams, ZERO, Batch(self.values.sizes - 1))
        else:
            totals = np.where(_used(self.probs), self.probs.data, 0).cumsum(axis=1)
            uniforms = size.filled(samplers.open_uniform, streams)
            levels, values = totals / totals[:, -1:], self.values
            shared = values.data.shape == levels.shape and levels.shape == (1, self.probs.sizes[0])
            if shared and levels.size <= _FEW and levels[0, -1] == 1:
                _replace_by_steps(uniforms.reshape(-1), levels[0], values.data[0])
                return size.batch(uniforms, values.kind, values.levels)
            places = _ranks(levels, self.probs.sizes, uniforms)
        return _picked(self.values, places, size)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        if len(self._weights) > 1:
            raise InputError(NOT_LISTABLE)
        values, (weights,) = self.values.data[0], self._weights
        inside = ~((values < low) | (values > high))
        return self.values.like(values[inside]), weights[inside] / weights.sum()

    def below(self, x: Floats) -> Floats:
        if self.columns:
            return self._by_column(Finite.below, x)
        return _looked_up(self._totals, _ranks(self._sorted[0], self._sizes, x))

    def above(self, x: Floats) -> Floats:
        return 1 - self.below(x)

    def height(self, x: Floats) -> Floats:
        return self.below(x) - self.below(np.nextafter(x, -np.inf))

    def inverse(self, p: Floats) -> Floats:
        if self.columns:
            return self._by_column(Finite.inverse, p)
        levels = np.maximum(np.nextafter(p * (1 - FUZZ), 0), 0)
        places = _ranks(np.ascontiguousarray(self._totals[:, 1:]), self._sizes, levels)
        return _looked_up(self._sorted[0], places) + 0 * _looked_up(self._totals, 0 * places)

    def inverse_above(self, p: Floats) -> Floats:
        return self.inverse(1 - p)

    def moments(self, like: Floats) -> Moments:
        if self.columns:
            means, variances = zip(*(m.moments(like[..., 0]) for m in self._margins()), strict=True)
            return np.stack(means, axis=-1), np.stack(variances, axis=-1)
        endless = np.full((1,) * like.ndim, np.inf)
        return self.moments_between(-endless, endless)

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        rows = max(len(low), len(high), len(self._sizes))
        shape = (rows, *np.broadcast_shapes(low.shape[1:], high.shape[1:]))
        ends = (_flat(np.broadcast_to(end, shape).copy()) for end in (low, high))
        means, variances = _moments(self.values.data, self._weights, self._sizes, *ends)
        return means.reshape(shape), variances.reshape(shape)

    def _margins(self) -> list["Finite"]:
        return [Finite(column, self.probs) for column in columns_of(self.values)]

    def _by_column(self, method: Callable[["Finite", Floats], Floats], x: Floats) -> Floats:
        return np.stack([method(part, x[..., i]) for i, part in enumerate(self._margins())], -1)

    @cached_property
    def _sizes(self) -> Ints:
        return (
            self.values.sizes
            if self.probs is None
            else np.minimum(self.values.sizes, self.probs.sizes)
        )

    @cached_property
    def _weights(self) -> Floats:
        width = self.values.shape[0]
        weights = np.zeros((len(self._sizes), width))
        shared = width if self.probs is None else min(width, self.probs.shape[0])
        weights[:, :shared] = 1 if self.probs is None else self.probs.data[:, :shared]
        return np.where(np.arange(width) < self._sizes[:, np.newaxis], weights, 0)

    @cached_property
    def _sorted(self) -> tuple[Floats, Ints]:
        return self.values.derived(_sorted_with_order)

    @cached_property
    def _totals(self) -> Floats:
        """P(X <= each sorted value), after a 0. All are missing if a value is."""
        totals = np.take_along_axis(self._weights, self._sorted[1], axis=1).cumsum(axis=1)
        totals = np.column_stack([np.zeros(len(totals)), totals])
        missing = self.values.any_in_row(np.isnan(self.values.data))[:, np.newaxis]
        return np.where(missing, np.nan, totals / totals[:, -1:])


@register("distribution", "draw(categorical([1, 2, 5], [0.2, 0.3, 0.5]), n)")
def categorical(
    values: Batch, probs: Probability | None = None, *, context: Context
) -> Distribution:
    """One of some numbers or words, with the given probabilities or else equal ones.

    `probs` must sum to 1. A matrix with a column for each value gives each of its rows a draw
    with its own probabilities.
    """
    if probs is None:
        return empirical(values, context=context)
    if values.ndim != 1 or probs.ndim == 0:
        raise InputError(f"values and probs must be vectors, not {values.noun} and {probs.noun}")
    if probs.ndim == 1:
        common_lengths([values, probs], context)
        totals = np.where(_used(probs), probs.data, 0).sum(axis=1)
        context.fail(np.isnan(totals), "a probability is missing")
        context.reject(np.abs(totals - 1) > 1e-6, "probs must sum to 1. Divide them by their sum")
        return Finite(values, probs)
    if values.lengths is not None or values.shape[0] != probs.shape[1]:
        raise InputError("a matrix of probs needs one column for each value")
    wrong = np.abs(probs.data.sum(axis=2, keepdims=True) - 1) > 1e-6
    context.reject(probs.any_in_row(wrong), "each row of probs must sum to 1")
    points = (Finite(values.like(column[:, np.newaxis])) for column in values.data.T)
    return Mixture(tuple(points), tuple(columns_of(probs)))


@register("distribution", "draw(empirical(x), n)")
def empirical(values: Batch, *, context: Context) -> Distribution:
    """The elements of a vector or the rows of a matrix, all equally likely.

    Drawing from it is sampling with replacement. It is a population, so `.var` divides by the
    number of values, and a quantile is always one of them (R's type 1).
    """
    _require_population(values, "values")
    context.reject(values.sizes == 0, "there are no values to draw from")
    return Finite(values)


@register("drawing", "sample(x, 3)")
def sample(
    x: Batch, n: Count | None = None, replace: bool = False, *, streams: Streams, context: Context
) -> Batch:
    """`n` elements of a vector or rows of a matrix, in random order and without replacement.

    Without `n` it shuffles all of them. To keep several variables together, sample positions:
    `rows: sample(arange(length(x)), n)`, then `x[rows]` and `y[rows]`.
    """
    _require_population(x, "x")
    size = Size(x.shape[:1], x.lengths) if n is None else Size.asked(n, context)
    if len(size.shape) != 1:
        raise InputError("n must be one number")
    counts = size.counts(streams.rows)
    if replace:
        context.reject((x.sizes == 0) & (counts > 0), "there are no values to draw from")
        return Finite(x).sample(size, streams, context)
    message = "n is larger than the population. For draws with replacement add replace=True"
    if size.lengths is None and x.lengths is None and size.shape[0] > x.shape[0]:
        raise InputError(f"{message} (n is {size}, of {x.shape[0]})")
    context.reject(counts > x.sizes, message)
    places = np.full((streams.rows, *size.shape), -1.0)
    _deal(streams.states(), counts, x.sizes, np.zeros(x.shape[0], np.int64), places)
    return _picked(x, places, size)


def _require_population(values: Batch, name: str) -> None:
    if values.ndim == 0:
        raise InputError(f"{name} must be a vector or a matrix, not {values.noun}")


def _used(vectors: Batch) -> Bools:
    return np.arange(vectors.shape[0]) < vectors.sizes[:, np.newaxis]


def _sorted_with_order(values: Batch) -> tuple[Floats, Ints]:
    padded = np.where(_used(values), values.data, np.nan)
    order = padded.argsort(axis=1, kind="stable")
    return np.take_along_axis(padded, order, axis=1), order


def _flat(array: Floats) -> Floats:
    return Batch(array).data.reshape(len(array), math.prod(array.shape[1:]))


def _picked(values: Batch, places: Floats, size: Size) -> Batch:
    size = size.by(values.shape[1]) if values.ndim == 2 else size
    table = values.data.reshape(values.rows, values.shape[0], math.prod(values.shape[1:]))
    picked = _gather(table, _flat(places))
    return size.batch(picked.reshape(len(picked), *size.shape), values.kind, values.levels)


def _looked_up(table: Floats, places: Floats) -> Floats:
    found = _gather(table[:, :, np.newaxis], _flat(places))
    return found.reshape(len(found), *places.shape[1:])


def _ranks(ascending: Floats, sizes: Ints, x: Floats) -> Floats:
    """How many of each row's values are at most x."""
    ranks = _bisect(ascending, sizes, _flat(x))
    return ranks.reshape(len(ranks), *x.shape[1:])


@kernel
def _bisect(ascending: Floats, sizes: Ints, x: Floats) -> Floats:
    ranks = np.empty((max(len(ascending), len(sizes), len(x)), x.shape[1]))
    for row in range(len(ranks)):
        table, points = min(row, len(ascending) - 1), min(row, len(x) - 1)
        size = sizes[min(row, len(sizes) - 1)]
        for place in range(x.shape[1]):
            point, start, left = x[points, place], 0, size
            while left > _FEW:
                half = left >> 1
                start += half * (ascending[table, np.uint64(start + half - 1)] <= point)
                left -= half
            rank = start
            for step in range(left):  # counting has no branch to guess wrongly
                rank += ascending[table, np.uint64(start + step)] <= point
            ranks[row, place] = rank if point == point else np.nan
    return ranks


@kernel
def _replace_by_steps(points: Floats, levels: Floats, values: Floats) -> None:
    """Turn each point into the value of the first level above it."""
    for start in range(0, len(points), 256):
        some = points[start : start + 256]
        given = some.copy()
        for step in range(len(levels) - 1, -1, -1):
            level, value = levels[step], values[step]
            for place in range(len(some)):
                some[place] = value if given[place] < level else some[place]


@kernel
def _gather(table: Floats, places: Floats) -> Floats:
    found = np.empty((max(len(table), len(places)), places.shape[1], table.shape[2]))
    for row in range(len(found)):
        source, own = min(row, len(table) - 1), min(row, len(places) - 1)
        for column in range(table.shape[2]):
            for place in range(places.shape[1]):
                at = places[np.uint64(own), place]
                inside = 0 <= at < table.shape[1]
                value = table[np.uint64(source), np.uint64(int(at)), column] if inside else np.nan
                found[row, place, column] = value
    return found


@kernel
def _deal(states: Words, counts: Ints, sizes: Ints, moves: Ints, places: Floats) -> None:
    """The first steps of a Fisher-Yates shuffle, undone after each row to spare a fresh deck.

    `moves` holds the card at each position less that position, so zeros are a deck in order.
    """
    for row in range(len(places)):
        state, size = state_of(states, row), sizes[min(row, len(sizes) - 1)]
        count = min(counts[row], size)
        for place in range(count):
            offset, state = next_below(state, size - place)
            other = place + offset
            places[row, place] = other + moves[np.uint64(other)]
            moves[np.uint64(other)] = moves[place] - offset
        for place in range(count):  # a position was touched only if its own card was dealt
            moves[place] = moves[np.uint64(int(places[row, place]))] = 0


@kernel
def _moments(values: Floats, weights: Floats, sizes: Ints, low: Floats, high: Floats) -> Moments:
    means, variances = np.empty_like(low), np.empty_like(low)
    for row in range(len(low)):
        own, weighted = min(row, len(values) - 1), min(row, len(sizes) - 1)
        for place in range(low.shape[1]):
            mass = total = squares = 0.0
            for index in range(sizes[weighted]):
                value = values[own, index]
                if not (value < low[row, place] or value > high[row, place]):
                    mass += weights[weighted, index]
                    total += weights[weighted, index] * value
            mean = total / mass
            for index in range(sizes[weighted]):
                value = values[own, index]
                if not (value < low[row, place] or value > high[row, place]):
                    squares += weights[weighted, index] * (value - mean) ** 2
            means[row, place], variances[row, place] = mean, squares / mass
    return means, variances
