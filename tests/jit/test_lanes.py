"""Loads and stores of lanes are unchecked, so these arrays lie beside memory that may not be read.

A step outside an array ends the test's process.
"""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simstudy.core.batch import Batch
from simstudy.core.builtin import builtin_functions
from simstudy.core.registry import EXAMPLE_DATA
from simstudy.core.result import as_results
from simstudy.jit.kernel import in_place_kernel
from simstudy.jit.simd.lanes import WIDTH, load_up_to, store_first
from simstudy.language.standalone import prepare

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")


def fenced(array, at_end):
    """A copy whose last, or else first, element borders on a forbidden page."""
    inner = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE), np.uint8)
    for start in (0, mmap.PAGESIZE + inner):
        page = ctypes.c_void_p(memory.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (inner - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@in_place_kernel
def _double(values, doubled):
    for start in range(0, len(values), WIDTH):
        left = len(values) - start
        store_first(doubled, start, left, 2.0 * load_up_to(values, start, left, 0.0))


@pytest.mark.parametrize("size", range(1, 2 * WIDTH + 2))
def test_a_masked_step_touches_only_its_own_values(size):
    values, doubled = fenced(np.arange(float(size)), True), fenced(np.zeros(size), True)
    _double(values, doubled)
    assert_array_equal(doubled, 2 * np.arange(size))


def numbers(outcome):
    value, faults = outcome
    if faults.failed.all():
        return []
    rows = np.flatnonzero(~faults.failed)
    if isinstance(value, Batch):
        return [value.row(row) for row in rows]
    fields = (result[name] for result in as_results(value).values() for name in result.fields)
    return [np.broadcast_to(field, faults.rows)[rows] for field in fields]


@pytest.mark.parametrize("function", builtin_functions().values(), ids=lambda f: f.name)
def test_no_function_reads_outside_its_batches(function, monkeypatch):
    run = prepare(function.example, (), {"n": "19", **EXAMPLE_DATA})
    wanted = {rows: numbers(run({}, rows, 0)) for rows in (2, WIDTH + 1)}
    assert wanted[WIDTH + 1]
    initialize = Batch.__init__
    for at_end, rows in ((True, 2), (True, WIDTH + 1), (False, WIDTH + 1)):

        def fence(batch, *arguments, at_end=at_end, **keywords):
            initialize(batch, *arguments, **keywords)
            batch.data = fenced(batch.data, at_end)

        monkeypatch.setattr(Batch, "__init__", fence)
        np.testing.assert_equal(numbers(run({}, rows, 0)), wanted[rows])
