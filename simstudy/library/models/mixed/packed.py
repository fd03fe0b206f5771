"""Cholesky's factor of a packed matrix (see `pattern`), which has no entry outside the packing."""

import math

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.library.models.dense import add_multiple, clear, dot, int_matrix
from simstudy.library.models.mixed.pattern import Pattern


@kernel
def reach_of(pattern: Pattern) -> Ints:
    """For each effect: its slot, the end of its slots, q, and its block's first other effect."""
    keep_loops_plain()
    q, reach = pattern.q, int_matrix(len(pattern.column), 4)
    for b in range(len(pattern.blocks)):
        start, others, end = pattern.blocks[b, 0], pattern.blocks[b, 1], pattern.blocks[b, 2]
        for e in range(start, end):
            reach[e, 0] = (e - start) % q if e < others else q + e - others
            reach[e, 1], reach[e, 2], reach[e, 3] = q + end - others, q, others
    return reach


@inlined
def _partner(reach: Ints, e: int, slot: int) -> int:
    """The effect that a slot of effect e stands for."""
    q = reach[e, 2]
    return int(e - reach[e, 0] + slot if slot < q else reach[e, 3] + slot - q)


@in_place_kernel
def factorize_plus_identity(packed: Floats, reach: Ints) -> None:
    """Overwrite A with L', where L L' = I + A."""
    keep_loops_plain()
    for e in range(len(packed)):
        own, end = reach[e, 0], reach[e, 1]
        packed[e, own] = pivot = math.sqrt(1 + packed[e, own])
        for slot in range(own + 1, end):
            packed[e, slot] /= pivot
        for slot in range(own + 1, end):
            if packed[e, slot] != 0:
                target = packed[_partner(reach, e, slot), slot:end]
                add_multiple(target, -packed[e, slot], packed[e, slot:end])


@in_place_kernel
def packed_log_determinant(upper: Floats, reach: Ints) -> float:
    keep_loops_plain()
    logs = 0.0
    for e in range(len(upper)):
        logs += math.log(upper[e, reach[e, 0]])
    return 2 * logs


@in_place_kernel
def solve_packed(upper: Floats, reach: Ints, x: Floats) -> None:
    """Overwrite x with (L L')^-1 x."""
    keep_loops_plain()
    for e in range(len(x)):
        x[e] /= upper[e, reach[e, 0]]
        for slot in range(reach[e, 0] + 1, reach[e, 1]):
            x[_partner(reach, e, slot)] -= upper[e, slot] * x[e]
    for e in range(len(x) - 1, -1, -1):
        rest = x[e]
        for slot in range(reach[e, 0] + 1, reach[e, 1]):
            rest -= upper[e, slot] * x[_partner(reach, e, slot)]
        x[e] = rest / upper[e, reach[e, 0]]


@in_place_kernel
def fill_packed_inverse(inverse: Floats, upper: Floats, reach: Ints) -> None:
    """The packed entries of (L L')^-1, by the recursion of Takahashi, Fagan and Chen (1973)."""
    keep_loops_plain()
    clear(inverse)
    for e in range(len(upper) - 1, -1, -1):
        own, end = reach[e, 0], reach[e, 1]
        pivot = upper[e, own]
        for slot in range(own + 1, end):
            other, share = _partner(reach, e, slot), upper[e, slot] / pivot
            add_multiple(inverse[e, slot:end], -share, inverse[other, slot:end])
            inverse[e, slot] -= (
                dot(upper[e, slot + 1 : end], inverse[other, slot + 1 : end]) / pivot
            )
        later = dot(upper[e, own + 1 : end], inverse[e, own + 1 : end])
        inverse[e, own] = (1 / pivot - later) / pivot
