"""The matrix product, one replicate at a time so that no batch changes its bits."""

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size
from simstudy.core.values import Value
from simstudy.language.operators import numeric
from simstudy.primitives.matrices import row_products


def matrix_product(left_value: Value, right_value: Value, context: Context) -> Batch:
    left, right = numeric(left_value, "@"), numeric(right_value, "@")
    if not left.ndim or not right.ndim:
        raise InputError("@ needs vectors or matrices. Multiply by a number with *")
    rows = max(left.rows, right.rows)
    inner = left.sizes if left.ndim == 1 else np.full(1, left.shape[1])
    if right.lengths is None and (left.lengths is None or left.ndim == 2):
        if left.shape[-1] != right.shape[0]:
            raise InputError(f"@ cannot pair {left.shape[-1]} columns with {right.shape[0]} rows")
    else:
        context.fail(inner != right.sizes, "the sizes on either side of @ do not match")
    first = left.data if left.ndim == 2 else left.data[:, np.newaxis]
    second = right.data if right.ndim == 2 else right.data[..., np.newaxis]
    check_size(first.shape[1] * second.shape[2])
    product = row_products(first, second, np.minimum(inner, right.sizes))
    ragged = left.ndim == 2 and left.lengths is not None
    lengths = np.broadcast_to(left.sizes, rows).copy() if ragged else None
    return Batch(product.reshape(rows, *left.shape[:-1], *right.shape[1:]), lengths)
