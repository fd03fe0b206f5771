"""The places of each row's values in ascending order.

Sorting values is several times as fast as sorting their places, so each value carries its place
in its last bits. The rare row whose order those bits decide is sorted again, the slow way.
"""

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.primitives.sorting import padded, sorted_rows

_LONGEST = 1 << 16  # in longer rows it is not rare
_INFINITE, _MISSING = 1e308, 1.5e308  # stand-ins with bits to spare


def ascending_order(x: Batch) -> Ints:
    """Equal values keep their order. The missing ones come last, and then the padding."""
    if x.shape[0] > _LONGEST:
        return _plain_order(x)
    keys, spare = np.empty(x.data.shape, np.int64), (1 << x.shape[0].bit_length()) - 1
    _pack(x.data, x.sizes, spare, keys)
    order = sorted_rows(Batch(keys.view(np.float64))).data.view(np.int64)
    wrong = np.empty(x.rows, bool)
    _unpack(x.data, x.sizes, spare, order, wrong)
    if wrong.any():
        order[wrong] = _plain_order(x.take(np.flatnonzero(wrong)))
    return order


def _plain_order(x: Batch) -> Ints:
    return np.argsort(padded(x, np.nan), axis=1, kind="stable")


@in_place_kernel
def _pack(data: Floats, sizes: Ints, spare: int, keys: Ints) -> None:
    for row in range(len(data)):
        size = sizes[row]
        for place in range(data.shape[1]):
            value = data[row, place] + 0.0  # -0.0 is 0
            key = _INFINITE if value > _INFINITE else -_INFINITE if value < -_INFINITE else value
            bits = np.float64(key if (place < size) & (key == key) else _MISSING).view(np.int64)
            keys[row, place] = (bits & ~spare) | (_flipped(place, bits) & spare)


@in_place_kernel
def _unpack(data: Floats, sizes: Ints, spare: int, keys: Ints, wrong: Bools) -> None:
    """Turn sorted keys into places, and note the rows that these do not put in order."""
    for row in range(len(data)):
        for step in range(data.shape[1]):
            keys[row, step] = _flipped(keys[row, step], keys[row, step]) & spare
        latest, falls = -np.inf, False
        for step in range(sizes[row]):
            value = data[row, np.uint64(keys[row, step])]
            latest, falls = value, falls | (value < latest)
        wrong[row] = falls


@inlined
def _flipped(place: int, bits: int | np.int64) -> int:
    """Among negative floats, higher bits come first."""
    return int(place ^ (bits >> 63))
