import sys

import numpy as np

from simstudy.jit.kernel import in_place_kernel, inlined, kernel, reordering_kernel


@inlined
def _rounded(value):
    return (value + 1e16) - 1e16


@reordering_kernel
def _reordering(value):
    return _rounded(value)


@kernel
def _plain(value):
    return _rounded(value)


@inlined
def _last(values):
    return values[1:][-1]


@in_place_kernel
def _double_last(values):
    values[0] = 2 * _last(values)


@kernel
def _doubled(values):
    _double_last(values)
    return values[:1]


def test_a_callee_does_not_take_on_the_arithmetic_of_its_first_caller():
    assert _reordering(0.5) == _plain(0.5) == 0


def test_a_kernel_serves_python_and_other_kernels_and_keeps_no_array():
    values = np.array([1.0, 3.0])
    references = sys.getrefcount(values)
    assert _doubled(values).tolist() == [6]
    values[1] = 4
    _double_last(values)
    assert values.tolist() == [8, 4]
    assert sys.getrefcount(values) == references
