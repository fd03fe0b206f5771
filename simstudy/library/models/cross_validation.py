"""Cross-validation of least squares, from one fit to all the data."""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.core.values import VOID, Value
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, load_up_to, multiply_add, total
from simstudy.library.models import dense
from simstudy.library.models.algebra import back_substitute, forward_substitute
from simstudy.library.models.columns import column_values
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.observations import Observations, report_failures
from simstudy.library.models.projection import BREAD, project
from simstudy.primitives.ordering import ascending_order

_LEAST_PIVOT = 1e-5  # squared, the share of a direction's information that the other folds hold


@register("model", 'mean(cv_residuals("y ~ x", folds=group) ** 2)')
def cv_residuals(
    formula: FormulaArgument, folds: Batch, data: DataArgument = None, *, context: Context
) -> Value:
    """Each response less its prediction by `ols` from the other folds.

    `folds` labels each observation's fold, as in `arange(n) % 10`, or `arange(n)` to leave one out.
    Incomplete observations are dropped. A term such as `I(x - mean(x))` or `ns(x, 3)` is built once
    from all the data. For that to be repeated in each fold, or for another model, write a list.
    """
    if folds.ndim != 1:
        raise InputError(f"folds must label each observation, as arange(n) % 10, not {folds.noun}")
    fit = fitted(formula, _held_out_fit, context, cluster=folds)
    return VOID if fit is VOID else fit.field("residuals")


def _held_out_fit(sample: Observations, context: Context) -> Estimates:
    solution = project(sample.design, sample.response.data, None, sample.sizes, BREAD)
    report_failures(solution.status, sample, context)
    residuals = sample.design.combined(-solution.coef, sample.response.data)
    folds, lengths = sample.extras["cluster"], sample.response.lengths
    found = over_rows(
        _held_out,
        sample.design.places,
        PerRow(np.arange(len(residuals))),
        PerRow(solution.cov_factor),
        Batch(residuals, lengths),
        folds,
        PerRow(ascending_order(folds).astype(np.int64), folds.lengths),
    )
    context.fail(found["is_singular"].data == 1, "rank deficiency: a term needs the fold left out")
    held_out = found["residuals"]
    fields = lazy_fields(residuals=lambda: Batch(held_out.data, lengths))
    return Estimates(sample.terms, solution.coef, None, None, fields, None, "identity", 0)


class _HeldOut(NamedTuple):
    residuals: Floats
    is_singular: bool


@kernel
def _held_out(
    columns: Ints, row: int, factor: Floats, residuals: Floats, folds: Floats, order: Ints
) -> _HeldOut:
    """With F F' = (X'X)^-1 and Q = X F, a fold's residuals e become e + Q (I - Q'Q)^-1 Q'e.

    That is the Sherman-Morrison-Woodbury identity for (I - Q Q')^-1 e (Cook and Weisberg 1982).
    """
    keep_loops_plain()
    size, terms = len(residuals), len(columns)
    x, e = np.empty((terms, size)), np.empty((1, size))  # in the order of their folds
    for term in range(terms):
        _gather(column_values(columns, term, row, size), order, x[term])
    _gather(residuals, order, e[0])
    q = dense.product(dense.transposed(factor), x)
    information, step, held_out = np.empty((terms, terms)), np.empty(terms), np.empty(size)
    start, is_singular = 0, False
    while start < size:
        stop, label = start + 1, folds[order[start]]
        while stop < size and folds[np.uint64(order[np.uint64(stop)])] == label:
            stop += 1
        for i in range(terms):
            step[i] = _sum_of_products(q, i, e, 0, start, stop)
            for j in range(i + 1):
                information[i, j] = (i == j) - _sum_of_products(q, i, q, j, start, stop)
        lower = dense.cholesky(information, 0.0)
        forward_substitute(lower, terms, step)
        back_substitute(lower, terms, step)
        for i in range(terms):
            is_singular |= not lower[i, i] > _LEAST_PIVOT
            dense.add_multiple(e[0, start:stop], step[i], q[i, start:stop])
        start = stop
    for place in range(size):
        held_out[np.uint64(order[place])] = e[0, place]
    return _HeldOut(held_out, is_singular)


@inlined
def _sum_of_products(a: Floats, i: int, b: Floats, j: int, start: int, stop: int) -> float:
    """Of row `i` of `a` and row `j` of `b`, from `start` to `stop`."""
    sums, width = copies(0.0), a.shape[1]
    for k in range(start, stop, WIDTH):
        left = load_up_to(a, i * width + k, stop - k, 0.0)
        sums = multiply_add(left, load_up_to(b, j * width + k, stop - k, 0.0), sums)
    return float(total(sums))


@in_place_kernel
def _gather(values: Floats, places: Ints, picked: Floats) -> None:
    for k in range(len(places)):
        picked[k] = values[np.uint64(places[k])]
