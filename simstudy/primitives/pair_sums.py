"""Order statistics of all pairwise differences or averages, without forming them."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import inlined, kernel

_TRUSTED_STEPS = 10


@dataclass(frozen=True, eq=False)
class PairSums:
    """In each row, every `left[i] + right[j]` of two sorted vectors; only j >= i if triangular."""

    left: Batch
    right: Batch
    triangular: bool

    @staticmethod
    def differences(x: Batch, y: Batch) -> "PairSums":
        """Every `x[i] - y[j]` of sorted vectors."""
        return PairSums(x, Batch(_negated(y.data, y.sizes), y.lengths), False)

    @staticmethod
    def averages(x: Batch) -> "PairSums":
        """Walsh's averages of a sorted vector."""
        halves = Batch(x.data / 2, x.lengths)
        return PairSums(halves, halves, True)

    @property
    def count(self) -> Ints:
        m, n = self.left.sizes, self.right.sizes
        return m * (m + 1) // 2 if self.triangular else m * n

    def take(self, rows: Ints) -> "PairSums":
        return PairSums(self.left.take(rows), self.right.take(rows), self.triangular)

    def smallest(self, rank: Ints) -> Floats:
        """The sum of that rank from 1, infinite past the ends. Missing unless all are finite."""
        return self._ranked(rank)[0]

    def median(self) -> Floats:
        low, following = self._ranked((self.count + 1) // 2)
        return np.where(self.count % 2 == 1, low, low / 2 + following / 2)

    def around(self, pivots: Floats) -> tuple[Floats, Floats]:
        """The largest sum at or below each row's pivot, and the smallest above it."""
        left, right, found = self.left, self.right, np.empty((2, len(pivots)))
        _fill_around(left.data, left.sizes, right.data, right.sizes, self.triangular, pivots, found)
        return found[0], found[1]

    def _ranked(self, rank: Ints) -> tuple[Floats, Floats]:
        left, right, found = self.left, self.right, np.empty((2, len(rank)))
        _fill_ranked(left.data, left.sizes, right.data, right.sizes, self.triangular, rank, found)
        return found[0], found[1]


@kernel
def _negated(ordered: Floats, sizes: Ints) -> Floats:
    negated = np.empty_like(ordered)
    for row in range(len(ordered)):
        for place in range(sizes[row]):
            negated[row, place] = -ordered[row, sizes[row] - 1 - place]
    return negated


@inlined
def _split(
    left: Floats, m: int, right: Floats, n: int, triangular: bool, pivot: float
) -> tuple[int, float, float]:
    """Walk the border of the sums at or below the pivot: their count and the sums beside it."""
    count, below, above = 0, -np.inf, np.inf
    i, j = 0, n - 1
    while i < m and j >= i * triangular:
        value = left[np.uint64(i)] + right[np.uint64(j)]
        within = value <= pivot
        below = max(below, value if within else -np.inf)
        above = min(above, np.inf if within else value)
        count += within * (j + 1 - i * triangular)
        i, j = i + within, j - 1 + within
    return count, below, above


@kernel
def _fill_around(
    left: Floats, m: Ints, right: Floats, n: Ints, triangular: bool, pivots: Floats, found: Floats
) -> None:
    for row in range(len(pivots)):
        _, below, above = _split(left[row], m[row], right[row], n[row], triangular, pivots[row])
        found[0, row], found[1, row] = below, above


@kernel
def _fill_ranked(
    left: Floats, ms: Ints, right: Floats, ns: Ints, triangular: bool, ranks: Ints, found: Floats
) -> None:
    """Find the sum of each row's rank, and that of the next rank."""
    for row in range(len(ranks)):
        a, b, m, n, rank = left[row], right[row], ms[row], ns[row], ranks[row]
        low = high = np.nan
        if m and n:
            low, high = a[0] + b[0], a[m - 1] + b[n - 1]
        total = m * (m + 1) // 2 if triangular else m * n
        if not np.isfinite(high - low):
            low = high = np.nan
        elif not 1 <= rank <= total:
            low = high = -np.inf if rank < 1 else np.inf
        found[0, row], found[1, row] = _select(a, m, b, n, triangular, rank, low, high, total)


@inlined
def _select(
    a: Floats,
    m: int,
    b: Floats,
    n: int,
    triangular: bool,
    rank: int,
    low: float,
    high: float,
    total: int,
) -> tuple[float, float]:
    """Step by the mean spacing of the sums nearby, and bisect whenever that goes astray."""
    through, beyond, pivot, spacing = total, np.inf, low, 0.0
    latest_pivot, latest_count, steps = np.nan, -1, 0
    if low < high:
        pivot = a[m // 2] + b[n // 2]
        spacing = 1.3 * (a[3 * m // 4] - a[m // 4] + b[3 * n // 4] - b[n // 4]) / total
    while low < high:
        steps += 1
        if not low <= pivot < high or (steps > _TRUSTED_STEPS and steps % 2):
            pivot = low + (high - low) / 2
        pivot = pivot if pivot < high else low
        count, below, above = _split(a, m, b, n, triangular, pivot)
        if latest_count >= 0 and abs(count - latest_count) > 4:
            spacing = (pivot - latest_pivot) / (count - latest_count)
        latest_pivot, latest_count = pivot, count
        if count >= rank:
            high, through, beyond = below, count, above
            low = high if count == rank else low
            pivot = below - (count - rank - 0.5) * spacing
        else:
            low = above
            pivot = above + (rank - count - 1) * spacing
    return low, low if through > rank else beyond
