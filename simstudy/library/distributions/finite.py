"""A distribution over listed values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.kernel import kernel
from simstudy.library.distributions import integer_sampler, samplers
from simstudy.library.distributions.base import NOT_LISTABLE, ZERO, Distribution, moved
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.lookup import (
    FEW,
    flat_rows,
    looked_up,
    picked,
    ranks_among,
    replace_by_steps,
)
from simstudy.library.distributions.search import FUZZ
from simstudy.library.distributions.size import Size
from simstudy.streams.address import Streams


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
            places = size.filled(
                integer_sampler.integers, streams, ZERO, Batch(self.values.sizes - 1)
            )
        else:
            totals = np.where(used_places(self.probs), self.probs.data, 0).cumsum(axis=1)
            uniforms = size.filled(samplers.open_uniform, streams)
            levels, values = totals / totals[:, -1:], self.values
            shared = values.data.shape == levels.shape and levels.shape == (1, self.probs.sizes[0])
            if shared and levels.size <= FEW and levels[0, -1] == 1:
                replace_by_steps(uniforms.reshape(-1), levels[0], values.data[0])
                return size.batch(uniforms, values.kind, values.levels)
            places = ranks_among(levels, self.probs.sizes, uniforms)
        return picked(self.values, places, size)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        if len(self._weights) > 1:
            raise InputError(NOT_LISTABLE)
        values, (weights,) = self.values.data[0], self._weights
        inside = ~((values < low) | (values > high))
        return self.values.like(values[inside]), weights[inside] / weights.sum()

    def below(self, x: Floats) -> Floats:
        if self.columns:
            return self._by_column(Finite.below, x)
        return looked_up(self._totals, ranks_among(self._sorted[0], self._sizes, x))

    def above(self, x: Floats) -> Floats:
        return 1 - self.below(x)

    def height(self, x: Floats) -> Floats:
        return self.below(x) - self.below(np.nextafter(x, -np.inf))

    def inverse(self, p: Floats) -> Floats:
        if self.columns:
            return self._by_column(Finite.inverse, p)
        levels = np.maximum(np.nextafter(p * (1 - FUZZ), 0), 0)
        places = ranks_among(np.ascontiguousarray(self._totals[:, 1:]), self._sizes, levels)
        return looked_up(self._sorted[0], places) + 0 * looked_up(self._totals, 0 * places)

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
        ends = (flat_rows(np.broadcast_to(end, shape).copy()) for end in (low, high))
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


def columns_of(matrix: Batch) -> list[Batch]:
    return [
        matrix.like(matrix.data[:, :, place], matrix.lengths) for place in range(matrix.shape[1])
    ]


def require_population(values: Batch, name: str) -> None:
    if values.ndim == 0:
        raise InputError(f"{name} must be a vector or a matrix, not {values.noun}")


def used_places(vectors: Batch) -> Bools:
    return np.arange(vectors.shape[0]) < vectors.sizes[:, np.newaxis]


def _sorted_with_order(values: Batch) -> tuple[Floats, Ints]:
    padded = np.where(used_places(values), values.data, np.nan)
    order = padded.argsort(axis=1, kind="stable")
    return np.take_along_axis(padded, order, axis=1), order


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
