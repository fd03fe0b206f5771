"""What depends on the sample size alone, computed once; and p-values from two tails."""

import threading
from collections.abc import Callable

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.result import Alternative

_MOST_VALUES_KEPT = 4_000_000
_FEWEST_WORTH_SORTING = 50


class Tables:
    """One table for each whole-number key, kept end to end so that a kernel can read them."""

    def __init__(self, build: Callable[[int], Floats]) -> None:
        self._build = build
        self._lock = threading.Lock()
        self._clear()

    def find(self, keys: Ints) -> tuple[Floats, Ints]:
        """All tables, and where that of each key starts. There must be at least one key."""
        alike = (keys == keys[0]).all()
        wanted = keys[:1] if alike else keys
        with self._lock:
            if len(self._values) > _MOST_VALUES_KEPT:
                self._clear()
            places = np.searchsorted(self._keys, wanted)
            absent = self._keys[places] != wanted
            if absent.any():
                self._add(np.unique(wanted[absent]))
                places = np.searchsorted(self._keys, wanted)
            return self._values, self._starts[places].repeat(len(keys) if alike else 1)

    def _clear(self) -> None:
        self._keys = np.array([np.iinfo(np.int64).max])  # ends every search
        self._starts = np.zeros(1, np.int64)
        self._values = np.empty(0)

    def _add(self, fresh: Ints) -> None:
        tables = [self._values, *map(self._build, fresh.tolist())]
        starts = np.cumsum([len(table) for table in tables[:-1]])
        keys = np.concatenate([self._keys, fresh])
        order = np.argsort(keys)
        self._values = np.concatenate(tables)
        self._keys, self._starts = keys[order], np.concatenate([self._starts, starts])[order]


def per_distinct(function: Callable[[Floats, Floats], Floats], a: Floats, b: Floats) -> Floats:
    """Call a slow elementwise function once for each distinct pair, as of counts or sizes."""
    if max(len(a), len(b)) < _FEWEST_WORTH_SORTING:
        return function(a, b)
    values_a, codes_a = _distinct(a)
    values_b, codes_b = _distinct(b)
    if len(values_a) == 1 or len(values_b) == 1:
        return function(values_a, values_b).take(codes_a + codes_b)
    pairs, codes = _occurring(codes_a * len(values_b) + codes_b)
    return function(values_a[pairs // len(values_b)], values_b[pairs % len(values_b)])[codes]


def _occurring(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct ones among numbers from 0, and which of them each is."""
    if keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.bincount(keys) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(keys)


def _distinct(values: Floats) -> tuple[Floats, Ints]:
    if (values == values[0]).all():
        return values[:1], np.zeros(len(values), np.int64)
    low, high = values.min(), values.max()
    if high - low < len(values) / 2 and (values == np.rint(values)).all():  # counts need no sort
        return low + np.arange(high - low + 1), (values - low).astype(np.int64)
    return np.unique(values, return_inverse=True)


def p_from_tails(at_most: Floats, at_least: Floats, alternative: Alternative) -> Floats:
    """The p-value, which is twice the smaller tail if two-sided."""
    if alternative == "two-sided":
        at_most = at_least = 2 * np.minimum(at_most, at_least)
    return np.clip(at_most if alternative == "less" else at_least, 0, 1)


def symmetric_tails(tables: Tables, keys: Ints, found: Ints, most: Ints) -> tuple[Floats, Floats]:
    """Both tails of a statistic that is symmetric on 0 to `most`, from its cumulative table."""
    values, starts = tables.find(keys)
    return values[starts + found], values[starts + most - found]


def tail_beyond(confidence: float, alternative: Alternative) -> float:
    """The probability that an interval leaves beyond each limit that it has."""
    return (1 - confidence) / (2 if alternative == "two-sided" else 1)
