"""Resampled data that are only built if a statistic has no shortcut."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.values import Lazy, take
from simstudy.jit.kernel import kernel
from simstudy.library.statistics.correlation import cross_products
from simstudy.primitives.moments import Moments, moments, totals
from simstudy.primitives.sorting import order_statistics

#: For each resample, the positions that it takes from its replicate's data.
Picks: TypeAlias = NDArray[np.uint32]


@dataclass(frozen=True)
class Omissions:
    """For resamples that lack one value: a `LeftOut`, and the place of each in its flat tables."""

    tables: Any
    places: Ints | slice

    @property
    def listed(self) -> Ints:
        places = self.places
        return np.arange(places.start, places.stop) if isinstance(places, slice) else places

    def matches(self, other: "Omissions") -> bool:
        return self.tables.source.data.shape == other.tables.source.data.shape and (
            self.places is other.places or np.array_equal(self.listed, other.listed)
        )


@dataclass(frozen=True)
class Shortcuts:
    """Sums and the like without building the data. `order_statistics` takes shared places."""

    totals: Callable[[], Floats] | None = None
    moments: Callable[[], Moments] | None = None
    order_statistics: Callable[[Ints], Floats] | None = None
    omissions: Omissions | None = None

    def take(self, rows: Ints) -> "Shortcuts":
        sums, spread, ordered = self.totals, self.moments, self.order_statistics
        lacking = self.omissions
        return Shortcuts(
            sums and (lambda: sums()[rows]),
            spread and (lambda: Moments(**take(vars(spread()), rows))),
            ordered and (lambda places: ordered(places)[rows]),
            lacking and Omissions(lacking.tables, lacking.listed[rows]),
        )


class Resampled(Batch):
    """Values like those of `source`, whose `data` are built when first read."""

    def __init__(
        self,
        source: Batch,
        rows: int,
        size: int,
        build: Callable[[], Floats],
        shortcuts: Shortcuts | None = None,
    ) -> None:
        self.lengths, self.kind, self.levels = None, source.kind, source.levels
        self.shortcuts = shortcuts or Shortcuts()
        self._rows, self._shape = rows, (size, *source.shape[1:])
        self._build = build
        self._data: Floats | None = None
        self._derived = {}

    @property
    def data(self) -> Floats:  # type: ignore[override]
        if self._data is None:
            self._data = self._build()
        return self._data

    @property
    def rows(self) -> int:
        return self._rows

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def footprint(self) -> int:
        return 0 if self._data is None else super().footprint

    def take(self, rows: Ints) -> Batch:
        return self if self.rows == 1 else self._at(rows)

    def spread(self, rows: int) -> Batch:
        return self if self.rows == rows else self._at(np.zeros(rows, np.int64))

    def _at(self, rows: Ints) -> "Resampled":
        """The shortcuts stay, so that rounding does not depend on the other rows of a batch."""
        shortcuts = self.shortcuts.take(rows)
        return Resampled(self, len(rows), self.shape[0], lambda: self.data[rows], shortcuts)


@totals.register
def _totals(x: Resampled) -> Floats:
    return x.shortcuts.totals() if x.shortcuts.totals else totals.dispatch(Batch)(x)


@moments.register
def _moments(x: Resampled) -> Moments:
    return x.shortcuts.moments() if x.shortcuts.moments else moments.dispatch(Batch)(x)


@cross_products.register(Resampled)
def _cross_products(x: Resampled, y: Batch) -> Floats:
    own, other = x.shortcuts.omissions, y.shortcuts.omissions if isinstance(y, Resampled) else None
    if own and other and own.matches(other):
        products: Floats = own.tables.products(other.tables)[own.places]
        return products
    return cross_products.dispatch(Batch)(x, y)


@order_statistics.register(Resampled)
def _order_statistics(x: Resampled, places: Ints) -> Floats:
    if x.shortcuts.order_statistics and len(places) == 1:
        return x.shortcuts.order_statistics(places[0])
    return order_statistics.dispatch(Batch)(x, places)


@lru_cache(maxsize=8)
def equal_counts(rows: int, size: int) -> Floats:
    """The counts of `Moments`, which block after block can share."""
    return np.full(rows, float(size))


def picked(
    source: Batch,
    picks: Lazy[Picks],
    rows: int,
    columns: range,
    shortcuts: Shortcuts | None = None,
) -> Batch:
    """The `rows` resamples that some columns of `picks` take from the source."""
    return Resampled(
        source, rows, len(columns), lambda: gather(source, picks(), columns), shortcuts
    )


def repeated(source: Batch, rows: Ints, require_room: Callable[[], None]) -> Batch:
    """Some rows of a variable that is not resampled, whose statistics are computed only once."""

    def build() -> Floats:
        require_room()
        return source.data

    shortcuts = Shortcuts(
        lambda: totals(source),
        lambda: moments(source),
        lambda places: order_statistics(source, places[np.newaxis]),
    )
    return Resampled(source, source.rows, source.shape[0], build, shortcuts).take(rows)


def gather(source: Batch, picks: Picks, columns: range) -> Floats:
    """Each row of the source stands for an equal run of the rows of `picks`."""
    gathered = np.empty((len(picks), len(columns), *source.shape[1:]))
    if source.ndim == 1:
        _gather_values(source.data, picks, columns.start, gathered)
    else:
        _gather_rows(source.data, picks, columns.start, gathered)
    return gathered


@kernel
def _gather_values(source: Floats, picks: Picks, start: int, gathered: Floats) -> None:
    run = len(picks) // len(source)
    for own in range(len(source)):
        for row in range(own * run, (own + 1) * run):
            for place in range(gathered.shape[1]):
                pick = picks[np.uint64(row), np.uint64(start + place)]
                gathered[np.uint64(row), place] = source[own, pick]


@kernel
def _gather_rows(source: Floats, picks: Picks, start: int, gathered: Floats) -> None:
    run = len(picks) // len(source)
    for row in range(len(picks)):
        own = row // run
        for place in range(gathered.shape[1]):
            for column in range(gathered.shape[2]):
                gathered[row, place, column] = source[own, picks[row, start + place], column]
