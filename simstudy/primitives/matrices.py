"""Small matrices, one for each row, in sums whose order does not depend on the batch."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.kernel import in_place_kernel, reordering_kernel


def row_products(left: Floats, right: Floats, inner: Ints | None = None) -> Floats:
    """Each row's matrix product, over its first `inner` terms. A single row stands for all."""
    inner = np.array(right.shape[1:2]) if inner is None else inner
    product = np.zeros((max(len(left), len(right), len(inner)), left.shape[1], right.shape[2]))
    if right.shape[2] == 1:
        _multiply_vectors(left, right.reshape(right.shape[:2]), inner, product)
    else:
        _multiply_matrices(left, right, inner, product)
    return product


def transposed(matrices: Floats) -> Floats:
    return np.ascontiguousarray(matrices.swapaxes(1, 2))


def sum_of_squares(arrays: Floats, axis: int) -> Floats:
    """Sums of squares along an axis, in an order that, unlike NumPy's, no shape changes."""
    sums = np.zeros(np.delete(arrays.shape, axis))
    for part in np.moveaxis(arrays, axis, 0):
        sums += part * part
    return sums


@reordering_kernel
def _multiply_vectors(left: Floats, right: Floats, inner: Ints, product: Floats) -> None:
    for row in range(len(product)):
        own, other = min(row, len(left) - 1), min(row, len(right) - 1)
        for i in range(left.shape[1]):
            total = 0.0
            for k in range(inner[min(row, len(inner) - 1)]):
                total += left[own, i, k] * right[other, k]
            product[row, i, 0] = total


@in_place_kernel
def _multiply_matrices(left: Floats, right: Floats, inner: Ints, product: Floats) -> None:
    for row in range(len(product)):
        own, other = min(row, len(left) - 1), min(row, len(right) - 1)
        for i in range(left.shape[1]):
            for k in range(inner[min(row, len(inner) - 1)]):
                factor = left[own, i, k]
                for j in range(right.shape[2]):
                    product[row, i, j] += factor * right[other, k, j]
