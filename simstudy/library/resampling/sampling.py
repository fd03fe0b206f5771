"""From the arguments of a bootstrap or a jackknife to its samples."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import VOID
from simstudy.library.resampling import variables
from simstudy.library.resampling.blocks import Variables
from simstudy.library.resampling.incomplete import without_incomplete
from simstudy.library.resampling.quoting import LabelVariable, Listed, Quoted, Redrawn
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.samples import CLUSTER, STRATA, Samples
from simstudy.library.resampling.units import Units

if TYPE_CHECKING:
    from simstudy.library.resampling.cluster_labels import LabelUses


def prepare_samples(
    expr: Quoted,
    rows: Listed | None,
    samples: Listed | None,
    strata: LabelVariable | None,
    cluster: LabelVariable | None,
    fixed: Listed | None,
    context: Context,
) -> tuple[Rebinding, Samples]:
    """Check what is to be resampled and how. Replicates whose data do not allow it fail."""
    labels = {key: given for key, given in ((STRATA, strata), (CLUSTER, cluster)) if given}
    rebinding, groups = _find_groups(expr, rows, samples, labels, fixed)
    data: Variables = {name: value for group in groups for name, value in group.items()}
    names = tuple(tuple(group) for group in groups)
    for group in groups:
        check_rows(group, context)
    uses = _label_uses(rebinding, cluster) if cluster else None
    relabelled = {CLUSTER}
    if uses and uses.cluster and uses.relabels_cluster():
        relabelled.add(uses.cluster)
    if expr.observed is VOID:
        raise variables.Unavailable
    data = without_incomplete(rebinding, data, names, "estimate")
    for key in labels:
        missing = data[key].any_in_row(np.isnan(data[key].data))
        context.fail(missing, f"{key.strip('<>')} has missing values")
    found = Samples(data, names, frozenset(relabelled))
    if uses:
        found = uses.with_inner_groups(found, context)
    if strata and cluster:
        alone = Units.of(data[CLUSTER], None, data[CLUSTER])
        context.fail(alone.count != found.units.count, "a cluster lies in more than one stratum")
    return rebinding, found


def held_names(fixed: Listed | None, resampled: Iterable[str]) -> frozenset[str]:
    held = fixed.names if fixed else frozenset()
    if both := held.intersection(resampled):
        raise InputError(f"{min(both)!r} cannot be both resampled and fixed")
    return held


def redrawing(expr: Quoted, redraw: Redrawn, fixed: Listed | None) -> Rebinding:
    """The expression with some variables drawn again in each resample."""
    draws = redraw.draws_by_name
    rebinding = Rebinding(expr, frozenset(draws), held_names(fixed, draws), draws)
    variables.refuse_unused(rebinding)
    return rebinding


def check_rows(group: Variables, context: Context) -> None:
    """Variables that are resampled together must have the same rows, and some."""
    try:
        sizes = common_lengths(list(group.values()), context)
    except InputError:
        found = ", ".join(f"{name.strip('<>')} {value.shape[0]}" for name, value in group.items())
        raise InputError(f"variables that share rows differ in length: {found}") from None
    context.fail(sizes == 0, "not enough observations")


def _find_groups(
    expr: Quoted,
    rows: Listed | None,
    samples: Listed | None,
    labels: dict[str, LabelVariable],
    fixed: Listed | None,
) -> tuple[Rebinding, list[dict[str, Batch]]]:
    if rows and samples:
        raise InputError("give rows= or samples=, not both")
    if samples and len(samples.variables) > 1 and labels:
        raise InputError("strata= and cluster= describe rows, so they go with rows=")
    listed = rows or samples
    held = held_names(fixed, listed.variables if listed else ())
    named = {given.name: given.values for given in labels.values() if given.name}
    names = listed.variables if listed else (variables.infer_variable(expr, held.union(named)),)
    groups = [variables.vectors_of(expr, name) for name in names]
    if not samples or labels:
        together = {name: value for group in groups for name, value in group.items()}
        together |= {name: values for name, values in named.items() if name not in held}
        groups = [together | {key: given.values for key, given in labels.items()}]
    resampled = frozenset(names).union(*groups).difference(labels)
    rebinding = Rebinding(expr, resampled, held)
    if cluster := labels.get(CLUSTER):
        carried = _label_uses(rebinding, cluster).lines_to_carry(cluster.values)
        groups[0] |= {name: rebinding.value_of(name) for name in carried}
        rebinding = rebinding.also_giving(carried)
    if samples:
        variables.refuse_dependent(rebinding, names)
    variables.refuse_unlisted(rebinding, (next(iter(group.values())) for group in groups))
    variables.refuse_unused(rebinding)
    return rebinding, groups


def _label_uses(rebinding: Rebinding, cluster: LabelVariable) -> "LabelUses":
    from simstudy.library.resampling.cluster_labels import LabelUses  # it loads the formulas

    return LabelUses(rebinding, cluster.name)
