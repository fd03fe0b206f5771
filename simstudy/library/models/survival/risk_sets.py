"""Survival times in the order in which their risk sets grow."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.primitives.sorting import padded

#: What an observation closes. A stratum's last one closes a time as well.
CLOSES_STRATUM = 2  # a mark of 1 closes only a time

SAME_TIME = 1e-10  # relative; 0.1 + 0.2 is tied with 0.3

Marks: TypeAlias = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Each row's observations by stratum and then by falling time.

    The risk set of a time is all from the start of its stratum to the observation that closes it.
    """

    places: Ints  # in the flattened batch
    closes: Marks

    @staticmethod
    def of(time: Batch, strata: Batch | None) -> "RiskSets":
        places, times = _stable_order(padded(Batch(0.0 - time.data, time.lengths), np.nan))
        closes = np.empty(places.shape, np.int8)
        if strata is not None:
            if strata.kind is Kind.TEXT:  # the order of sums must not depend on that of the levels
                strata = strata.recoded(tuple(sorted(strata.levels)))
            groups = _picked(padded(strata.like(strata.data, time.lengths), np.nan), places)
            again, groups = _stable_order(groups + 0.0)
            places, times = places.take(again), times.take(again)
        earlier, later = times.ravel()[1:], times.ravel()[:-1]
        gaps = earlier - later
        closes.ravel()[:-1] = (gaps > SAME_TIME * np.abs(earlier)) | (gaps == np.inf)
        if strata is not None:
            closes[:, :-1][groups[:, 1:] != groups[:, :-1]] = CLOSES_STRATUM
        if time.lengths is not None:
            closes[:, :-1][np.isnan(times[:, 1:])] = CLOSES_STRATUM
        closes[:, -1:] = CLOSES_STRATUM
        return RiskSets(places, closes)

    def sorted(self, values: Floats) -> Floats:
        """Vectors in this order. A single row stands for all."""
        if len(values) == 1 and (values == values[:, :1]).all():
            return values
        return _picked(values, self.places)

    def unsorted(self, values: Floats) -> Floats:
        restored = np.empty(values.shape)
        restored.put(self.places, values)
        return restored


def _picked(values: Floats, places: Ints) -> Floats:
    return np.broadcast_to(values, places.shape).take(places)


def _stable_order(keys: Floats) -> tuple[Ints, Floats]:
    """The flat places of each row's keys in ascending order, and those keys. None may be -0.0.

    NumPy sorts whole numbers several times as fast as it finds a stable order. So a key's last
    bits make way for its place, and the few rows in which those bits mattered are sorted again.
    `ascending_order` does so with kernels, whose compiling a first survival study cannot afford.
    """
    rows, width = keys.shape
    bits, low = keys.view(np.int64), (1 << width.bit_length()) - 1
    places = bits >> 63
    places &= np.iinfo(np.int64).max
    places ^= bits  # these rise with the keys, negative ones too
    places &= ~low
    places |= np.tile(np.arange(width), (rows, 1))
    places.sort(axis=1)
    places &= low
    places += (np.arange(rows) * width).repeat(width).reshape(rows, width)
    ordered = keys.take(places)
    falls = np.flatnonzero(ordered[:, 1:] < ordered[:, :-1])
    if len(unsure := np.unique(falls // max(width - 1, 1))):
        again = np.argsort(ordered[unsure], axis=1, kind="stable")
        places[unsure] = np.take_along_axis(places[unsure], again, 1)
        ordered[unsure] = keys.take(places[unsure])
    return places, ordered


def uncensored(time: Batch) -> Batch:
    return Batch(np.ones_like(time.data), time.lengths, Kind.TRUTH)


def check_event_flags(event: Batch, context: Context) -> None:
    if event.kind is not Kind.TRUTH:
        stray = event.any_in_row((event.data != 0) & (event.data != 1))
        context.reject(stray, "event must be true or 1 for an event, and false or 0 if censored")


def check_events(event: Batch, context: Context) -> None:
    check_event_flags(event, context)
    context.fail(~event.any_in_row(event.data != 0), "no events: every time is censored")
