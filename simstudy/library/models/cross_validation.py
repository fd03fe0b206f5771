"""Cross-validation of least squares, from one fit to all the data."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.core.values import VOID, Value
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    if_less,
    load,
    multiply_add,
    sqrt,
    store,
    total,
    work_array,
)
from simstudy.library.models.algebra import (
    Workspace,
    copy_in,
    orthonormalize,
    orthonormalize_design,
    span_of,
    workspace,
)
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.observations import FITTED, Observations, report_failures
from simstudy.primitives.ordering import ascending_order

_LEAST_PIVOT = 1e-10  # the share of a direction's information that the other folds hold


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


class _Folds(NamedTuple):
    """The folds of each row or of all, and room for those of one replicate, side by side."""

    labels: Floats
    order: Ints  # of the observations, by fold
    slots: Ints  # each observation's place in a row of `by_fold`
    ends: Ints  # of the slots of each group of eight folds, after a first 0
    by_fold: Floats  # Q's columns, the residuals, and the held-out ones
    information: Floats  # eight matrices, a lane for each


class _HeldOut(NamedTuple):
    residuals: Floats
    status: Ints
    lost_pivots: Floats


def _held_out_fit(sample: Observations, context: Context) -> Estimates:
    y, labels, terms = sample.response, sample.extras["cluster"], len(sample.terms)
    rows, width = y.data.shape
    folds = _Folds(
        np.ascontiguousarray(labels.data),
        ascending_order(labels).astype(np.int64),
        slots=np.empty(width, np.int64),
        ends=np.empty(width + 1, np.int64),
        by_fold=work_array(terms + 2, WIDTH * width),  # as much as a single fold would need
        information=work_array(terms + 1, WIDTH * terms),
    )
    room = workspace(terms, 2, width)  # the further rows are the response, and ones
    found = _HeldOut(np.empty((rows, width)), np.empty(rows, np.int64), np.zeros(rows))
    _cross_validate(sample.design.places, np.ascontiguousarray(y.data), y.sizes, folds, room, found)
    report_failures(found.status, sample, context)
    context.fail(found.lost_pivots > 0, "rank deficiency: a term needs the fold left out")
    fields = lazy_fields(residuals=lambda: Batch(found.residuals, y.lengths))
    return Estimates(sample.terms, np.zeros((rows, terms)), None, None, fields, None, "identity", 0)


@in_place_kernel
def _cross_validate(
    places: Ints, y: Floats, sizes: Ints, folds: _Folds, room: Workspace, found: _HeldOut
) -> None:
    """With Q an orthonormal basis of X, a fold's residuals e become e + Q (I - Q'Q)^-1 Q'e.

    Q and e are there cut down to the fold's observations. That is the Sherman-Morrison-Woodbury
    identity for (I - Q Q')^-1 e (Cook and Weisberg 1982). Eight folds are solved at once.
    """
    keep_loops_plain()
    labels, order, slots, ends, by_fold, information = folds
    columns, lower, status = room.work, room.lower, found.status
    terms, ones, laid_out, groups = len(places), len(places) + 1, -1, 0
    for row in range(len(y)):
        size, own = sizes[row], min(row, len(labels) - 1)
        if len(labels) > 1 or size != laid_out:
            groups, laid_out = _lay_out(labels[own], order[own], size, slots, ends), size
            for k in range(terms + 1):
                for slot in range(0, ends[groups], WIDTH):
                    store(by_fold[k], slot, copies(0.0))
            for place in range(columns.shape[1]):
                columns[ones, place] = place < size
        status[row] = orthonormalize_design(places, 0, row, size, room, ones, ones)
        length = np.nan
        if status[row] == FITTED:
            copy_in(y, row * y.shape[1], size, columns, terms)
            orthonormalize(columns, span_of(size), terms, ones, lower, room.sums, room.step)
            length = lower[terms, terms]
            status[row] = FITTED if math.isfinite(lower[terms, 0]) else -1
        for k in range(terms + 1):
            _scatter(columns[k], slots, size, by_fold[k])
        for group in range(groups):
            _sum_products(by_fold, ends[group], ends[group + 1], information)
            found.lost_pivots[row] += _solve(information)
            _correct(by_fold, ends[group], ends[group + 1], information[terms], length)
        _gather(by_fold[ones], slots, size, found.residuals[row])


@inlined
def _lay_out(labels: Floats, order: Ints, size: int, slots: Ints, ends: Ints) -> int:
    """Give each observation a slot, with a lane for each fold. Count the groups of eight folds.

    A group's slots run from `ends[group]` to `ends[group + 1]`. Those left over will hold zeros.
    """
    groups, lane, slot = 0, WIDTH - 1, 0
    ends[0] = 0
    for step in range(size):
        slot += WIDTH
        if step == 0 or labels[order[step]] != labels[order[step - 1]]:
            lane = (lane + 1) % WIDTH
            if lane == 0:
                groups += 1
                ends[groups] = 0
            slot = ends[groups - 1]
        slots[order[step]] = slot + lane
        ends[groups] = max(ends[groups], slot + WIDTH)
    return groups


@inlined
def _sum_products(by_fold: Floats, start: int, stop: int, information: Floats) -> None:
    """Set the lower triangle to each fold's Q'Q, and the row below it to Q'e."""
    terms = len(information) - 1
    for i in range(terms + 1):
        for j in range(0, min(i + 1, terms), 4):  # four sums do not wait for each other
            j1, j2, j3 = min(j + 1, i), min(j + 2, i), min(j + 3, i)
            sum0 = sum1 = sum2 = sum3 = copies(0.0)
            for slot in range(start, stop, WIDTH):
                values = load(by_fold[i], slot)
                sum0 = multiply_add(values, load(by_fold[j], slot), sum0)
                sum1 = multiply_add(values, load(by_fold[j1], slot), sum1)
                sum2 = multiply_add(values, load(by_fold[j2], slot), sum2)
                sum3 = multiply_add(values, load(by_fold[j3], slot), sum3)
            store(information[i], j * WIDTH, sum0)
            store(information[i], j1 * WIDTH, sum1)
            store(information[i], j2 * WIDTH, sum2)
            store(information[i], j3 * WIDTH, sum3)


@inlined
def _solve(information: Floats) -> float:
    """Turn the last row into (I - Q'Q)^-1 Q'e by Cholesky's method, and count the pivots lost.

    The factor replaces Q'Q, with the inverses of its diagonal.
    """
    terms, lost = len(information) - 1, copies(0.0)
    for j in range(terms):
        inverse = copies(0.0)
        for i in range(j, terms + 1):
            rest = load(information[i], j * WIDTH)
            rest = rest if i == terms else (1.0 if i == j else 0.0) - rest
            for k in range(0, j * WIDTH, WIDTH):
                rest -= load(information[i], k) * load(information[j], k)
            if i == j:
                inverse, lost = 1.0 / sqrt(rest), lost + if_less(_LEAST_PIVOT, rest, 0.0, 1.0)
            store(information[i], j * WIDTH, inverse if i == j else rest * inverse)
    for j in range(terms - 1, -1, -1):
        rest = load(information[terms], j * WIDTH)
        for i in range(j + 1, terms):
            rest -= load(information[i], j * WIDTH) * load(information[terms], i * WIDTH)
        store(information[terms], j * WIDTH, rest * load(information[j], j * WIDTH))
    return float(total(lost))


@inlined
def _correct(by_fold: Floats, start: int, stop: int, steps: Floats, length: float) -> None:
    """Set the last row to e + Q steps, in the response's unit: e was scaled to a length of 1."""
    terms = len(by_fold) - 2
    for slot in range(start, stop, WIDTH):
        e = load(by_fold[terms], slot)
        for k in range(terms):
            e = multiply_add(load(by_fold[k], slot), load(steps, k * WIDTH), e)
        store(by_fold[terms + 1], slot, length * e)


@inlined
def _scatter(values: Floats, slots: Ints, size: int, spread: Floats) -> None:
    for place in range(size):
        spread[np.uint64(slots[place])] = values[place]


@inlined
def _gather(spread: Floats, slots: Ints, size: int, values: Floats) -> None:
    for place in range(size):
        values[place] = spread[np.uint64(slots[place])]
