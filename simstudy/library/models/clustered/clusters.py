"""The clusters of one replicate: their members, their leverages and their scores.

A design has a row for each of its columns here. A *whitened* one has orthonormal rows.
"""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.dense import add_multiple, add_product, dot, int_vector, product, zeros
from simstudy.library.models.sandwich import LEAST_SLACK

_NEGLIGIBLE = 1e-22  # of a sum of squares


@kernel
def members(codes: Floats, given: Ints) -> tuple[Ints, Ints]:
    """Sort the `given` places by their codes, keeping the order of ties and dropping `nan`.

    Returns the sorted places, and where each code that occurs begins among them, and then the end.
    """
    keep_loops_plain()
    slots = 0
    for i in given:
        if codes[i] >= slots:
            slots = int(codes[i]) + 1
    cursor, starts, count = int_vector(slots), int_vector(slots + 1), 0
    for i in given:
        if codes[i] >= 0:
            cursor[int(codes[i])] += 1
    for code in range(slots):
        if cursor[code]:
            starts[count + 1] = starts[count] + cursor[code]
            cursor[code], count = starts[count], count + 1
    order = int_vector(starts[count])
    for i in given:
        if codes[i] >= 0:
            order[cursor[int(codes[i])]] = i
            cursor[int(codes[i])] += 1
    return order, starts[: count + 1]


@kernel
def picked(rows: Floats, places: Ints) -> Floats:
    """`rows[:, places]`."""
    keep_loops_plain()
    found = zeros(len(rows), len(places))
    for j in range(len(rows)):
        for k in range(len(places)):
            found[j, k] = rows[j, np.uint64(places[k])]
    return found


@kernel
def coordinates(vectors: Floats) -> Floats:
    """The shortest B with B'B = V V', by Gram and Schmidt's method. It overwrites V."""
    count, size = vectors.shape
    found = zeros(min(count, size), count)
    return found[: max(_orthogonalize(vectors, found), 1)]


@in_place_kernel
def _orthogonalize(vectors: Floats, found: Floats) -> int:
    keep_loops_plain()
    count, rank, least = len(vectors), 0, _NEGLIGIBLE * dot(vectors, vectors)
    for j in range(count):
        square = dot(vectors[j], vectors[j])
        if square > least and rank < len(found):
            found[rank, j] = length = math.sqrt(square)
            for k in range(j + 1, count):
                found[rank, k] = dot(vectors[j], vectors[k]) / length
                add_multiple(vectors[k], -found[rank, k] / length, vectors[j])
            rank += 1
    return rank


@kernel
def leverage_axes(block: Floats) -> Floats:
    """Orthogonal rows b with sum(b b') = X'X, for one cluster's part X of a whitened design.

    Their squared lengths are the eigenvalues of the cluster's block X X' of the hat matrix.
    """
    axes = coordinates(block.copy())
    for _ in range(30):
        if not _rotate_pairs(axes):
            break
    return axes


@in_place_kernel
def _rotate_pairs(rows: Floats) -> bool:
    """One sweep of Hestenes' (1958) rotations, and whether any pair was not yet orthogonal."""
    keep_loops_plain()
    rotated = False
    for i in range(len(rows)):
        for j in range(i):
            first, second, both = (
                dot(rows[i], rows[i]),
                dot(rows[j], rows[j]),
                dot(rows[i], rows[j]),
            )
            if both * both > 1e-28 * first * second:
                cotangent = (second - first) / (2 * both)
                tangent = math.copysign(1, cotangent) / (abs(cotangent) + math.hypot(1, cotangent))
                cosine, rotated = 1 / math.sqrt(1 + tangent * tangent), True
                for k in range(rows.shape[1]):
                    a, b = rows[i, k], rows[j, k]
                    rows[i, k], rows[j, k] = cosine * (a - tangent * b), cosine * (b + tangent * a)
    return rotated


@kernel
def corrected(block: Floats, axes: Floats, power: int) -> tuple[Floats, bool]:
    """(I - H) ** (-power / 2) X for a cluster's block H of the hat matrix, and if it is regular.

    That is X (I - X'X) ** (-power / 2), which takes time linear in the cluster's size. The inverse
    is Moore and Penrose's.
    """
    keep_loops_plain()
    gains, regular = zeros(len(block), len(axes)), True
    for k in range(len(axes)):
        slack = 1 - dot(axes[k], axes[k])
        gain = 1 / slack if power == 2 else 1 / (math.sqrt(slack) + slack)
        if slack < LEAST_SLACK:
            gain, regular = -1.0, False
        for j in range(len(block)):
            gains[j, k] = gain * axes[k, j]
    found = block.copy()
    add_product(found, 1.0, gains, product(axes, block))
    return found, regular
