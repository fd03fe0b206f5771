"""Dropping the rows that a test or a model would drop, before they are resampled."""

from collections.abc import Collection, Sequence

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch
from simstudy.core.registry import Trait
from simstudy.library.resampling.blocks import ResampleBlock, Variables
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.roles import calls_in
from simstudy.primitives.subset import compress, has_missing

_READ_GAPS = ("isnan", "multiple_imputation")


def without_incomplete(
    rebinding: Rebinding, data: Variables, groups: Sequence[Collection[str]], field: str
) -> Variables:
    """Drop each group's incomplete rows, in replicates whose statistic ignores them anyway.

    An expression that deals with missing values itself meets them in its resamples too.
    """
    read = rebinding.roles.read
    counted = [name for name in data if not read.isdisjoint({name, name.partition(".")[0]})]
    if not _drops(rebinding) or not any(data[name].derived(has_missing) for name in counted):
        return data
    masks = [_complete(data, group, counted) for group in groups]
    reduced = _kept(data, groups, masks)
    rows = np.arange(len(rebinding.expr.rows))
    again = rebinding.statistic(data).evaluate(reduced, ResampleBlock(rows, -1, 1))
    same = ~again.faults.failed
    for before, after in zip(rebinding.observed(field), again.read(field), strict=True):
        same &= np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True)
    return _kept(data, groups, [mask | ~same[:, np.newaxis] for mask in masks])


def _drops(rebinding: Rebinding) -> bool:
    functions = [call.function for node in rebinding.nodes for call in calls_in(node)]
    if any(function.name in _READ_GAPS or function.has(Trait.OPAQUE) for function in functions):
        return False
    return any(function.has(Trait.DROPS_MISSING) for function in functions)


def _complete(data: Variables, group: Collection[str], counted: Collection[str]) -> Bools:
    width = min(data[name].shape[0] for name in group)
    mask = np.ones((1, width), bool)
    for values in (data[name].data[:, :width] for name in group if name in counted):
        mask = mask & ~np.isnan(values).any(axis=tuple(range(2, values.ndim)))
    return mask


def _kept(data: Variables, groups: Sequence[Collection[str]], masks: Sequence[Bools]) -> Variables:
    kept: dict[str, Batch] = {}
    for group, mask in zip(groups, masks, strict=True):
        for name in group:
            kept[name] = compress(data[name], mask, np.minimum(data[name].sizes, mask.shape[1]))
    return kept
