"""What every distribution can do, and arithmetic on distributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError, MixedValues, unknown
from simstudy.core.limits import MAX_OUTCOMES
from simstudy.core.parameters import is_whole
from simstudy.core.values import Composite, Piece, Value, noun_of
from simstudy.library.distributions import samplers
from simstudy.library.distributions.interval import Curve, Interval, Moments
from simstudy.library.distributions.size import Size, lined_up
from simstudy.primitives.subset import holds_nan
from simstudy.streams.address import Streams

ZERO = Batch.shared(0)
ONE = Batch.shared(1)
NOT_LISTABLE = "outcomes can be listed only where each parameter and each draw is one number"
FIELDS = ("mean", "sd", "var", "median")


@dataclass(frozen=True, eq=False)
class Distribution(Composite):
    """A distribution for each row, or for each element where a parameter is a vector.

    `quantile`, `cdf`, `density`, `sample` and `outcomes` work on batches. They rest on methods of
    plain arrays, from `below` on, whose argument has the rows (or one for all) on its first axis
    and ends in the shape of the parameters.
    """

    noun: ClassVar[str] = "a distribution"

    @property
    def parameters(self) -> list[Batch]:
        """The parameters that apply element by element."""
        return [part for part in self._parts().values() if isinstance(part, Batch)]

    @property
    def kind(self) -> Kind:
        """The kind of the values drawn."""
        return Kind.NUMBER

    @property
    def discrete(self) -> bool:
        """Whether any single value has a probability of its own."""
        return self.kind is not Kind.NUMBER

    @property
    def columns(self) -> int:
        """The length of one draw if that is a vector, else 0."""
        return 0

    def check(self, context: Context) -> None:
        """Refuse parameters that do not go together."""

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        """Draws for every row of the streams, in a new array that the caller may overwrite."""
        return size.batch(self.inverse(size.filled(samplers.open_uniform, streams)), self.kind)

    def outcomes(self) -> tuple[Batch, Floats]:
        """Every value of positive probability, one a row, and those probabilities.

        The parameters must be single numbers in a single row. Anything but a discrete
        distribution with finitely many values is refused.
        """
        if self.columns or any(each.rows > 1 or each.ndim for each in self.parameters):
            raise InputError(NOT_LISTABLE)
        with np.errstate(all="ignore"):
            values, probabilities = self.listed(-np.inf, np.inf)
        possible = probabilities > 0
        distinct, places = np.unique(values.data[possible], axis=0, return_inverse=True)
        chances = np.bincount(places.ravel(), probabilities[possible])
        return values.like(distinct), chances.astype(float)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        """The values from `low` to `high` and their probabilities, in any order, maybe repeated."""
        if not self.discrete:
            raise InputError("a continuous distribution has no list of outcomes")
        first = max(self.inverse(np.zeros(1))[0], np.ceil(low))
        last = min(self.inverse(np.ones(1))[0], np.floor(high))
        if not np.isfinite(last - first):
            raise InputError("this distribution has endless outcomes. Cut it with truncated()")
        if last - first >= MAX_OUTCOMES:
            raise InputError(f"it has more than {MAX_OUTCOMES:,} outcomes. Cut it with truncated()")
        values = np.arange(first, last + 1)
        return Batch(values, kind=self.kind), self.height(values[np.newaxis])[0]

    def quantile(self, p: Batch, context: Context) -> Batch:
        """The least value at which the distribution function reaches `p`."""
        context.reject(p.any_in_row((p.data < 0) | (p.data > 1)), "p must be between 0 and 1")
        return self._applied(self.inverse, p, context)

    def cdf(self, x: Batch, context: Context) -> Batch:
        return self._applied(self.below, x, context)

    def density(self, x: Batch, context: Context) -> Batch:
        return self._applied(self.height, x, context)

    def below(self, x: Floats) -> Floats:
        """P(X <= x)."""
        raise NotImplementedError

    def above(self, x: Floats) -> Floats:
        """P(X > x), accurate where it is tiny."""
        raise NotImplementedError

    def height(self, x: Floats) -> Floats:
        """The density, or for a discrete distribution the probability."""
        raise NotImplementedError

    def atom(self, x: Floats) -> Floats:
        """P(X = x)."""
        return self.height(x) if self.discrete else np.zeros_like(x)

    def inverse(self, p: Floats) -> Floats:
        """The least x with P(X <= x) >= p."""
        raise NotImplementedError

    def inverse_above(self, p: Floats) -> Floats:
        """The least x with P(X > x) <= p."""
        raise NotImplementedError

    def moments(self, like: Floats) -> Moments:
        """The mean and the variance, as they broadcast against `like`."""
        raise NotImplementedError

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        """The mean and the variance, given that low <= X <= high."""
        return Interval(self, low, high).moments()

    def affine(self, scale: Batch, shift: Batch) -> "Distribution":
        """The distribution of `scale * X + shift`."""
        return Affine(self, scale, shift)

    def at(self, x: Floats) -> Iterator[Floats]:
        """The parameters as they broadcast against `x`."""
        return (lined_up(parameter, x.shape[1:]) for parameter in self.parameters)

    def field(self, name: str) -> Batch:
        if name not in FIELDS:
            raise InputError(unknown("field", name, FIELDS))
        self.require_numbers()
        context = _own_context(self.parameters)
        size = Size((self.columns,)) if self.columns else Size.common(self.parameters, context)
        half = np.full((1, *size.shape), 0.5)
        with np.errstate(all="ignore"):
            values = self.inverse(half) if name == "median" else self.moments(half)[name != "mean"]
            return size.batch((np.sqrt(values) if name == "sd" else values) + 0 * half)

    def operate(self, symbol: str, other: Value, reflected: bool) -> Value:
        self.require_numbers()
        if not isinstance(other, Batch) or other.kind is Kind.TEXT:
            raise InputError(
                f"{symbol} does not apply to a distribution and {noun_of(other)}. Draw first"
            )
        if self.columns and other.shape not in {(), (self.columns,)}:
            raise InputError(f"{symbol} needs one number, or {self.columns}: one for each column")
        if symbol == "+":
            return self.affine(ONE, other)
        if symbol == "-" and reflected:
            return self.affine(Batch.shared(-1), other)
        if symbol == "-":
            return self.affine(ONE, other.like(-other.data, other.lengths))
        if symbol == "*":
            return self.affine(other, ZERO)
        if symbol == "/" and not reflected:
            return self.affine(Batch(1 / other.data, other.lengths), ZERO)
        raise InputError(
            f"{symbol} does not apply to a distribution, which can only be shifted and scaled. "
            "Draw from it first, with draw(dist, n)"
        )

    def join(self, pieces: Sequence[Piece], rows: int) -> Self:
        if len({piece.form for _, piece in pieces}) > 1:
            raise MixedValues("the family cannot differ between replicates. Use mixture(...)")
        return super().join(pieces, rows)

    @property
    def form(self) -> object:
        """What must agree, besides the class, for rows of two distributions to be joined."""
        return None

    def require_numbers(self) -> None:
        if self.kind is Kind.TEXT:
            raise InputError("a distribution of text can only be drawn from")

    def require_single_numbers(self) -> None:
        self.require_numbers()
        if self.columns:
            raise InputError("this needs a distribution of single numbers, not of vectors")

    def _applied(self, function: Curve, x: Batch, context: Context) -> Batch:
        self.require_single_numbers()
        size = Size.common([x, *self.parameters], context)
        points = np.broadcast_to(lined_up(x, size.shape), (x.rows, *size.shape))
        with np.errstate(all="ignore"):
            values = function(points)
        if holds_nan(x.data) or values.shape[1:] != size.shape or len(values) < x.rows:
            values = np.where(np.isnan(points), np.nan, values)
        return size.batch(values)


@dataclass(frozen=True, eq=False)
class Affine(Distribution):
    """The distribution of `scale * X + shift`."""

    base: Distribution
    scale: Batch
    shift: Batch

    @property
    def parameters(self) -> list[Batch]:
        return self.base.parameters + ([] if self.columns else [self.scale, self.shift])

    @property
    def kind(self) -> Kind:
        return joint_kind({self.base.kind, self.scale.kind, self.shift.kind})

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    @property
    def columns(self) -> int:
        return self.base.columns

    def affine(self, scale: Batch, shift: Batch) -> Distribution:
        return Affine(self.base, moved(self.scale, scale, ZERO), moved(self.shift, scale, shift))

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        drawn = self.base.sample(size, streams, context).data
        scale, shift = self._factors(drawn)
        drawn *= scale
        drawn += shift
        return size.batch(drawn, self.kind)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        if not self.scale.data.all():
            return self.shift, np.array([low <= self.shift.data[0] <= high], float)
        values, probabilities = self.base.listed(*np.sort(self._back(np.array([[low, high]]))[0]))
        return Batch(self._forward(values.data[np.newaxis])[0], kind=self.kind), probabilities

    def below(self, x: Floats) -> Floats:
        return self._tail(x, self.base.below, self._from, np.greater_equal)

    def above(self, x: Floats) -> Floats:
        return self._tail(x, self.base.above, self._before, np.less)

    def height(self, x: Floats) -> Floats:
        if self.discrete:
            self.base.height(x)  # refuses a mixture that is only partly discrete
            return self.atom(x)
        return self.base.height(self._back(x)) / np.abs(self._factors(x)[0])

    def atom(self, x: Floats) -> Floats:
        return self._tail(x, self.base.atom, self.base.atom, np.equal)

    def inverse(self, p: Floats) -> Floats:
        return self._inverse(p, self.base.inverse, self.base.inverse_above, 1 - 1e-12)

    def inverse_above(self, p: Floats) -> Floats:
        return self._inverse(p, self.base.inverse_above, self.base.inverse, 1 + 1e-12)

    def moments(self, like: Floats) -> Moments:
        return self._moved_moments(self.base.moments(like), like)

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        ends = self._back(low), self._back(high)
        inner = self.base.moments_between(np.minimum(*ends), np.maximum(*ends))
        return self._moved_moments(inner, low)

    def _moved_moments(self, moments: Moments, like: Floats) -> Moments:
        (mean, variance), (scale, shift) = moments, self._factors(like)
        flat = scale == 0
        return np.where(flat, 0, scale * mean) + shift, np.where(flat, 0, scale * scale * variance)

    def _factors(self, x: Floats) -> tuple[Floats, Floats]:
        return lined_up(self.scale, x.shape[1:]), lined_up(self.shift, x.shape[1:])

    def _forward(self, x: Floats) -> Floats:
        scale, shift = self._factors(x)
        return scale * x + shift

    def _back(self, x: Floats) -> Floats:
        scale, shift = self._factors(x)
        inner = (x - shift) / scale
        if self.base.kind is Kind.NUMBER:
            return inner
        return np.where(is_whole(inner), np.rint(inner), inner)

    def _from(self, x: Floats) -> Floats:
        return self.base.above(x) + self.base.atom(x)

    def _before(self, x: Floats) -> Floats:
        return np.maximum(self.base.below(x) - self.base.atom(x), 0)

    def _tail(self, x: Floats, kept: Curve, mirrored: Curve, flat: np.ufunc) -> Floats:
        (scale, shift), inner = self._factors(x), self._back(x)
        tail = kept(inner)
        if (scale < 0).any():
            tail = np.where(scale < 0, mirrored(inner), tail)
        return np.where(scale == 0, flat(x, shift), tail)

    def _inverse(self, p: Floats, kept: Curve, mirrored: Curve, nudge: float) -> Floats:
        scale, _ = self._factors(p)
        inner = kept(p)
        if (scale < 0).any():
            # Mirroring turns the least value of a level stretch into the greatest.
            nudged = np.where(p < 1, np.minimum(p * nudge, 1), p) if self.discrete else p
            inner = np.where(scale < 0, mirrored(nudged), inner)
        return self._forward(np.where(scale == 0, 0, inner))


def moved(values: Batch, scale: Batch, shift: Batch) -> Batch:
    """`scale * values + shift`, missing in rows where the lengths differ."""
    batches = [values, scale, shift]
    kind = joint_kind({batch.kind for batch in batches})
    context = _own_context(batches)
    result = elementwise(lambda x, a, b: a * x + b, *batches, context=context, kind=kind)
    if context.faults:
        result.data[context.faults.failed] = np.nan
    return result


def joint_kind(kinds: set[Kind]) -> Kind:
    """The kind of what numbers of these kinds give together."""
    return Kind.NUMBER if Kind.NUMBER in kinds else Kind.WHOLE


def _own_context(batches: Sequence[Batch]) -> Context:
    return Context(Faults(max((batch.rows for batch in batches), default=1)))
