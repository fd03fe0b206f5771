"""SciPy's univariate distributions, as `scipy.skewnorm(a=4)`."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.parameters import WHOLE, Numeric
from simstudy.core.registry import NAMESPACES, Function
from simstudy.distributions.base import ONE, ZERO, Distribution
from simstudy.distributions.family import Finite, Positive, constructor
from simstudy.distributions.interval import Moments
from simstudy.distributions.size import Size, lined_up
from simstudy.streams.address import Streams
from simstudy.streams.generator import ReplicateGenerator

# Their quantile functions search for a root, which takes far longer than their samplers.
_SLOW_QUANTILES = {"invgauss", "ncf", "nct", "ncx2", "skewnorm", "wald"}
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
        if self._draws_by_quantile:
            return super().sample(size, streams, context)
        values = np.full((streams.rows, *size.shape), np.nan)
        given = [np.broadcast_to(lined_up(a, size.shape), values.shape) for a in self.arguments]
        valid = ~np.isnan(self.family.support(*self.at(values))[0] + np.zeros_like(values))
        lengths = size.row_lengths(streams.rows)
        for row, generator in enumerate(ReplicateGenerator().at_each(streams.states())):
            used = valid[row, ...]
            if size.lengths is not None:
                used[lengths[row] :] = False
            if count := np.count_nonzero(used):
                own = (
                    full[row, ...][used] if argument.ndim else argument.row(row)
                    for argument, full in zip(self.arguments, given, strict=True)
                )
                typed = map(_whole_as_int, own) if self.discrete else own
                values[row, ...][used] = self.family.rvs(*typed, size=count, random_state=generator)
        return size.batch(values, self.kind)

    def below(self, x: Floats) -> Floats:
        return self._called("cdf", x)

    def above(self, x: Floats) -> Floats:
        return self._called("sf", x)

    def height(self, x: Floats) -> Floats:
        return self._called("pmf" if self.discrete else "pdf", x)

    def inverse(self, p: Floats) -> Floats:
        return np.asarray(
            self._called("ppf", p) + (self.discrete & (p == 0))
        )  # SciPy's is 1 below the least

    def inverse_above(self, p: Floats) -> Floats:
        return np.asarray(self._called("isf", p) + (self.discrete & (p == 1)))

    def moments(self, like: Floats) -> Moments:
        shape, columns = _columns(*self.at(like))
        # Many of SciPy's moments are integrals, so rows that agree share one.
        distinct, places = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        found = np.array([self.family.stats(*each) for each in distinct]).reshape(-1, 2)
        mean, variance = found[places.ravel()[: int(np.prod(shape))]].T
        return mean.reshape(shape), variance.reshape(shape)

    @property
    def _draws_by_quantile(self) -> bool:
        """Whether to draw a whole batch at once. Subclasses of SciPy's define these two methods."""
        generic = {"rv_generic", "rv_continuous", "rv_discrete"}
        own = {
            name for c in type(self.family).__mro__ if c.__name__ not in generic for name in vars(c)
        }
        return "_rvs" not in own or ("_ppf" in own and self.family.name not in _SLOW_QUANTILES)

    def _called(self, method: str, x: Floats) -> Floats:
        shape, columns = _columns(x, *self.at(x))
        values = np.empty(len(columns[0]))
        for start in range(0, len(values), _VALUES_AT_ONCE):
            block = slice(min(start, len(values) - 2), start + _VALUES_AT_ONCE)
            values[block] = getattr(self.family, method)(*(column[block] for column in columns))
        return values[: int(np.prod(shape))].reshape(shape)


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
