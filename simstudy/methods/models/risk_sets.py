"""Survival times in the order in which their risk sets grow."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.methods.sorting import padded

#: What an observation closes. A stratum's last one closes a time as well.
CLOSES_TIME, CLOSES_STRATUM = 1, 2

_SAME_TIME = 1e-10  # relative; 0.1 + 0.2 is tied with 0.3


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Each row's observations by stratum and then by falling time.

    The risk set of a time is all from the start of its stratum to the observation that closes it.
    """

    order: Ints
    closes: Ints

    @staticmethod
    def of(time: Batch, strata: Batch | None) -> "RiskSets":
        keys = [-padded(time, np.nan)]
        if strata is not None:
            if strata.kind is Kind.TEXT:  # the order of sums must not depend on that of the levels
                strata = strata.recoded(tuple(sorted(strata.levels)))
            keys.append(padded(strata.like(strata.data, time.lengths), np.nan))
        order = np.lexsort(keys)
        times, *groups = (np.take_along_axis(key, order, 1) for key in keys)
        closes = np.full(order.shape, CLOSES_STRATUM)
        gaps = times[:, 1:] - times[:, :-1]
        closes[:, :-1] = (gaps > _SAME_TIME * np.abs(times[:, 1:])) | (gaps == np.inf)
        for group in groups:
            closes[:, :-1][group[:, 1:] != group[:, :-1]] = CLOSES_STRATUM
        closes[:, :-1][np.isnan(times[:, 1:])] = CLOSES_STRATUM
        return RiskSets(order, closes)

    def sorted(self, values: Floats) -> Floats:
        """Vectors in this order. A single row stands for all."""
        return np.ascontiguousarray(np.take_along_axis(values, self.order, 1))


def check_events(event: Batch, context: Context) -> None:
    if event.kind is not Kind.TRUTH:
        stray = event.any_in_row((event.data != 0) & (event.data != 1))
        context.reject(stray, "event must be true or 1 for an event, and false or 0 if censored")
    context.fail(~event.any_in_row(event.data != 0), "no events: every time is censored")
