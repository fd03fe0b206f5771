"""Shuffling values that belong to whole clusters, such as the arms of a cluster trial."""

from dataclasses import replace

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import take
from simstudy.library.resampling.blocks import Evaluation, ResampleBlock, Statistic, Variables
from simstudy.library.resampling.samples import CLUSTER
from simstudy.library.resampling.sampling import check_rows
from simstudy.primitives.groups import dense_ranks


def by_cluster(
    statistic: Statistic, data: Variables, cluster: Batch, context: Context
) -> tuple[Statistic, Variables]:
    """The data with one value for each cluster, and the statistic as a function of those."""
    if any(value.ndim != 1 for value in (cluster, *data.values())):
        raise InputError("cluster= must be a vector of labels, and shuffles only vectors")
    check_rows({**data, CLUSTER: cluster}, context)
    context.fail(cluster.any_in_row(np.isnan(cluster.data)), "cluster has missing values")
    ranks, counts = dense_ranks(cluster)
    members = np.zeros((len(ranks), counts.max() + 1), np.int64)  # the last is for the padding
    np.put_along_axis(members, ranks, np.arange(ranks.shape[1]), axis=1)
    members, ranks = members[:, : max(counts.max(), 1)], np.maximum(ranks, 0)
    reduced = {}
    for name, value in data.items():
        own = _at(value, members)
        reduced[name] = value.like(own, np.broadcast_to(counts, len(own)).copy())
        again = _at(reduced[name], ranks)
        given = _at(value, np.arange(ranks.shape[1])[np.newaxis])
        differs = (again != given) & ~(np.isnan(again) & np.isnan(given))
        context.fail(
            Batch(again, cluster.spread(len(again)).lengths).any_in_row(differs),
            f"{name} varies within a cluster, so it cannot be shuffled between whole clusters",
        )

    def evaluate(moved: Variables, block: ResampleBlock) -> Evaluation:
        places = take(ranks, block.origin)
        lengths = cluster.take(block.origin).spread(block.size).lengths
        spread = {name: value.like(_at(value, places), lengths) for name, value in moved.items()}
        return statistic.evaluate(spread, block)

    return replace(statistic, evaluate=evaluate), reduced


def _at(values: Batch, places: Ints) -> Floats:
    """Each row's values at its places. Those of the padding may lie beyond the end."""
    return np.take_along_axis(values.data, np.minimum(places, values.shape[0] - 1), axis=1)
