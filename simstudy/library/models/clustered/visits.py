"""The labels of subjects and visits, and how the errors of new observations depend on them."""

from abc import ABC
from collections.abc import Mapping

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import Value, as_batch
from simstudy.library.models.estimates import CorrelatedErrors
from simstudy.primitives.groups import dense_ranks, end_to_end, in_level_order

INDEPENDENCE, EXCHANGEABLE, AR1, UNSTRUCTURED = range(4)
STRUCTURES = ("independence", "exchangeable", "ar1", "unstructured")


def numbered(name: str, labels: Batch) -> Batch:
    """Each label's rank among the distinct ones.

    Taken before incomplete observations are dropped, a missed visit leaves a gap, and labels that
    all replicates share are ranked once.
    """
    if labels.ndim != 1:
        raise InputError(f"{name} must be a vector of labels, not {labels.noun}")
    return labels.derived(_ranks)


def _ranks(labels: Batch) -> Batch:
    ranks = dense_ranks(labels)[0]
    return Batch(np.where(ranks < 0, np.nan, ranks), labels.lengths)


def visit_positions(visit: Batch, structure: str) -> Batch:
    if structure == "ar1" and visit.kind is Kind.TEXT:
        raise InputError('"ar1" needs the order of the visits, so visit must be numbers, not text')
    return numbered("visit", in_level_order(visit))


class VisitErrors(CorrelatedErrors, ABC):
    """For a fit with the vectors `subject` or `cluster`, and maybe `visit` with its `position`."""

    def places(
        self, fitted: Mapping[str, Value], data: Mapping[str, Value] | None, context: Context
    ) -> dict[str, Batch]:
        group = "subject" if "subject" in fitted else "cluster"
        if data is None:
            return {name: fitted[name] for name in (group, "position") if name in fitted}
        found = {group: numbered(group, as_batch(data[group]))} if group in data else {}
        if "visit" in data and "visit" in fitted:
            found["position"] = _positions(as_batch(data["visit"]), fitted, context)
        return found


def required(extras: Mapping[str, Floats], name: str) -> Floats:
    if name not in extras:
        key = "visit" if name == "position" else name
        raise InputError(f'the errors of this fit depend on the {key}: add "{key}" to the new data')
    return extras[name]


def _positions(visit: Batch, fitted: Mapping[str, Batch], context: Context) -> Batch:
    """The position that each new visit's label has in the fit."""
    if visit.ndim > 1:
        raise InputError("the new visit must be a vector, not a matrix")
    new = visit if visit.ndim else visit.like(visit.data[:, np.newaxis])
    ranks, counts = dense_ranks(in_level_order(end_to_end(fitted["visit"], new)))
    unknown = counts > dense_ranks(fitted["visit"])[1]
    context.fail(unknown, "a new visit is none of those that were fitted")
    ranks = ranks[:, fitted["visit"].shape[0] :]
    positions = np.where((ranks < 0) | unknown[:, np.newaxis], np.nan, ranks)
    if not visit.ndim:
        return Batch(positions[:, 0])
    return Batch(positions, visit.spread(len(positions)).lengths)
