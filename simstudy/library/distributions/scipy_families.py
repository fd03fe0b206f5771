"""SciPy's univariate distributions, as `scipy.skewnorm(a=4)`."""

import inspect
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.parameters import WHOLE, Numeric
from simstudy.core.registry import NAMESPACES, Function
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import Finite, Positive, constructor
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.size import Size, lined_up
from simstudy.streams.address import Streams
from simstudy.streams.generator import ReplicateGenerator

# Their quantile functions search for a root, which takes far longer than their samplers.
_SLOW_QUANTILES = {
    "beta", "binom", "chi2", "erlang", "f", "gamma", "gengamma", "gennorm", "invgauss", "loggamma",
    "nakagami", "nbinom", "ncf", "nct", "ncx2", "poisson", "rdist", "rice", "t", "wald",
}  # fmt: skip
_VALUES_AT_ONCE = 1 << 14  # SciPy makes many temporaries, which then stay in the cache
_VECTOR_PARAMETERS = {"poisson_binom"}


@dataclass(frozen=True, eq=False)
class FromScipy(Distribution):
    family: Any
    arguments: tuple[Batch, ...]

    @property
    def parameters(self) -> list[Batch]:
        return list(self.arguments)

    @property
    def kind(self) -> Kind:
        return Kind.WHOLE if hasattr(self.family, "pmf") else Kind.NUMBER

    @property
    def form(self) -> object:
        return self.family.name

    def check(self, context: Context) -> None:
        size = Size.common(self.arguments, context)
        given = list(self.at(np.zeros((1, *size.shape))))
        invalid = np.isnan(self.family.support(*given)[0]) & ~np.isnan(sum(given))
        message = f"the parameters are out of range. See scipy.stats.{self.family.name}"
        context.reject(size.batch(invalid).any_in_row(invalid), message)

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        """SciPy's public methods take longer to check their arguments than to draw a row.

        So this calls `_ppf` and `_rvs`, which its families define for valid shapes alone.
        """
        own, name = _methods_of(self.family), self.family.name
        if name == "skewnorm":
            values = size.filled(samplers.skew_normal, streams, self.arguments[0])
        elif "_rvs" in own and ("_ppf" not in own or name in _SLOW_QUANTILES):
            if "rvs" in own:  # it does more than shift and scale
                values = self._by_row(self.family.rvs, len(self.arguments), size, streams, context)
                return size.batch(values, self.kind)
            values = self._by_row(self.family._rvs, self.family.numargs, size, streams, context)
        elif self.discrete or not self._valid(size).all():
            return super().sample(size, streams, context)
        else:
            uniform = size.filled(samplers.open_uniform, streams)
            values = self._called(self.family._ppf, uniform, self.family.numargs)
        shift, *scale = list(self.at(values))[self.family.numargs :]
        if scale:
            values *= scale[0]
        values += shift
        return size.batch(values, self.kind)

    def below(self, x: Floats) -> Floats:
        return self._called(self.family.cdf, x)

    def above(self, x: Floats) -> Floats:
        return self._called(self.family.sf, x)

    def height(self, x: Floats) -> Floats:
        return self._called(self.family.pmf if self.discrete else self.family.pdf, x)

    def inverse(self, p: Floats) -> Floats:
        # At 0, SciPy gives 1 less than the least value.
        return np.asarray(self._called(self.family.ppf, p) + (self.discrete & (p == 0)))

    def inverse_above(self, p: Floats) -> Floats:
        return np.asarray(self._called(self.family.isf, p) + (self.discrete & (p == 1)))

    def moments(self, like: Floats) -> Moments:
        shape, columns = _columns(*self.at(like))
        # Many of SciPy's moments are integrals, so rows that agree share one.
        distinct, places = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        found = np.array([self.family.stats(*each) for each in distinct]).reshape(-1, 2)
        mean, variance = found[places.ravel()[: math.prod(shape)]].T
        return mean.reshape(shape), variance.reshape(shape)

    def _valid(self, size: Size) -> Bools:
        return np.asarray(~np.isnan(self.family.support(*self.at(np.empty((1, *size.shape))))[0]))

    def _by_row(
        self, draw: Callable[..., Any], taken: int, size: Size, streams: Streams, context: Context
    ) -> Floats:
        """Call a sampler of SciPy's on each row's stream, with the first `taken` arguments."""
        valid = np.broadcast_to(self._valid(size), (streams.rows, *size.shape))
        places = np.arange(math.prod(size.shape))
        used = valid & (places < size.counts(streams.rows)[:, np.newaxis]).reshape(valid.shape)
        counts = used.sum(axis=tuple(range(1, used.ndim)))
        rows = np.flatnonzero(counts)
        ends = counts[rows].cumsum().tolist()
        spans = [slice(*span) for span in itertools.pairwise([0, *ends])]
        given = [self._in_each_row(each, used, rows, spans) for each in self.arguments[:taken]]
        generators = ReplicateGenerator().at_each(streams.states()[rows])
        drawn, values = np.full(counts.sum(), np.nan), np.full(used.shape, np.nan)
        for row, rng, span, *own in zip(rows.tolist(), generators, spans, *given, strict=True):
            try:
                drawn[span] = draw(*own, size=(span.stop - span.start,), random_state=rng)
            except ValueError as error:  # NumPy refuses counts that would overflow
                context.fail(np.arange(streams.rows) == row, f"cannot draw: {error}")
        values[used] = drawn
        return values

    def _in_each_row(
        self, argument: Batch, used: Bools, rows: Ints, spans: list[slice]
    ) -> list[Floats | Ints]:
        """An argument as an array for each row that draws: of its used elements, if it has any."""
        typed = _whole_as_int if self.discrete else np.asarray
        if argument.ndim:
            flat = typed(np.broadcast_to(lined_up(argument, used.shape[1:]), used.shape)[used])
            return [flat[span] for span in spans]
        if argument.rows == 1:
            return [typed(argument.data)[0, ...]] * len(rows)
        numbers = typed(argument.data[rows])
        return [numbers[row, ...] for row in range(len(rows))]

    def _called(self, method: Callable[..., Any], x: Floats, taken: int | None = None) -> Floats:
        shape, columns = _columns(x, *list(self.at(x))[:taken])
        values = np.empty(len(columns[0]))
        for start in range(0, len(values), _VALUES_AT_ONCE):
            block = slice(min(start, len(values) - 2), start + _VALUES_AT_ONCE)
            values[block] = method(*(column[block] for column in columns))
        return values[: math.prod(shape)].reshape(shape)


@cache
def _methods_of(family: Any) -> set[str]:
    """Those that a family of SciPy's defines for itself."""
    generic = {"rv_generic", "rv_continuous", "rv_discrete"}
    classes = (each for each in type(family).__mro__ if each.__name__ not in generic)
    return {name for each in classes for name in vars(each)}


def _whole_as_int(values: Floats) -> Floats | Ints:
    """NumPy's samplers refuse a count that comes as a float."""
    whole = (values == np.rint(values)) & (np.abs(values) < 2**63)
    return values.astype(np.int64) if whole.all() else values


def _columns(*arrays: Floats) -> tuple[tuple[int, ...], list[Floats]]:
    """Flat arrays of two or more values, since NumPy rounds powers of a lone value differently."""
    full = np.broadcast_arrays(*arrays)
    return full[0].shape, [array.repeat(2) if array.size == 1 else array.ravel() for array in full]


def _function(name: str, family: Any) -> Function:
    declare = partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [
        declare(shape.strip(), annotation=Numeric)
        for shape in (family.shapes or "").split(",")
        if shape
    ]
    if hasattr(family, "pmf"):
        parameters.append(declare("loc", default=ZERO, annotation=Annotated[Numeric, WHOLE]))
    else:
        parameters.append(declare("loc", default=ZERO, annotation=Finite))
        parameters.append(declare("scale", default=ONE, annotation=Positive))

    def make(*positional: Batch, **named: Batch) -> Distribution:
        rest = (named[parameter.name] for parameter in parameters[len(positional) :])
        return FromScipy(family, (*positional, *rest))

    doc = f"The distribution `scipy.stats.{name}`, with SciPy's parameters."
    return Function(f"scipy.{name}", constructor(make, parameters, doc), "distribution")


def _load() -> Mapping[str, Function]:
    from scipy import stats

    return {
        name: _function(name, family)
        for name, family in vars(stats).items()
        if isinstance(family, stats.rv_continuous | stats.rv_discrete)
        and name not in _VECTOR_PARAMETERS
    }


NAMESPACES.setdefault("scipy", []).append(_load)
