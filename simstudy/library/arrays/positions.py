"""The positions of a vector's values in order, and of its extremes."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.parameters import WHOLE, Number, Rule, Vector
from simstudy.core.registry import Trait, register
from simstudy.jit.kernel import in_place_kernel
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, if_nan, load, load_first
from simstudy.primitives.flags import flags_of
from simstudy.primitives.ordering import ascending_order

_FLAGS = Rule(
    "true or false (the first value of x is x[0])",
    lambda values: (values == 0) | (values == 1) | np.isnan(values),
)


@register("helper", "argsort(x)")
def argsort(x: Vector) -> Batch:
    """The positions, from 0, that put `x` in rising order: `y[argsort(x)]` sorts `y` by `x`.

    Ties keep their order, and missing values come last.
    """
    return Batch(ascending_order(x), x.lengths, Kind.WHOLE)


@register("helper", "argmin(x)")
def argmin(x: Vector) -> Batch:
    """The position, from 0, of the first least value. Missing if any value is."""
    return _first_extreme(x, -1.0)


@register("helper", "argmax(x)")
def argmax(x: Vector) -> Batch:
    """The position, from 0, of the first greatest value. Missing if any value is.

    For truth values it is the first true one, or 0 if none is true.
    """
    return _first_extreme(x, 1.0)


@register("helper", "first(x > 1, default=0)", traits=Trait.READS_SOME)
def first(
    flags: Annotated[Vector, _FLAGS], default: Annotated[Number, WHOLE] | None = None
) -> Batch:
    """The position, from 0, of the first true flag, or `default` if none is true.

    It is missing if a missing flag comes before, or if none is true and there is no default.
    What follows the first true flag is not read, so a later element of a list may have failed.
    """
    truth, rows = flags_of(flags), np.arange(flags.rows)
    ends = np.column_stack([truth.possibly, np.ones(flags.rows, bool)])
    places = ends.argmax(axis=1)
    is_true = np.column_stack([truth.surely, ends[:, -1]])[rows, places]
    found = np.where(is_true, places, np.nan)
    otherwise = np.nan if default is None else default
    return Batch(np.where(places < flags.sizes, found, otherwise), kind=Kind.WHOLE)


def _first_extreme(x: Batch, sign: float) -> Batch:
    places = np.empty(x.rows)
    _find_peaks(x.data, x.sizes, sign, np.arange(float(WIDTH)), places)
    return Batch(places, kind=Kind.WHOLE)


@in_place_kernel
def _find_peaks(data: Floats, sizes: Ints, sign: float, lanes: Floats, places: Floats) -> None:
    """The first place of each row's greatest value times `sign`. `lanes` holds their numbers."""
    for row in range(len(data)):
        size, peaks = sizes[row], copies(-np.inf)
        starts = missing = copies(0.0)
        for start in range(0, size, WIDTH):
            at, count = row * data.shape[1] + start, size - start
            some = load(data, at) if count >= WIDTH else load_first(data, at, count, -sign * np.inf)
            some *= sign
            starts, missing = if_less(peaks, some, start, starts), if_nan(some, 1.0, missing)
            peaks = if_less(peaks, some, some, peaks)
        first = -greatest(
            if_less(peaks, greatest(peaks), -np.inf, -1.0 * (starts + load(lanes, 0)))
        )
        places[row] = first if size and not greatest(missing) else np.nan
