import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError

SOURCE = """
@simstudy.vectorized
def total(x, power=1):
    assert np.ndim(power) == 0
    return {"estimate": (x**power).sum(axis=1), "mates": len(x), "converged": x[:, 0] != 2}

@simstudy.vectorized
def fussy(v):
    if (v == 3).any():
        raise ValueError("three")
    if (v == 5).any():
        os._exit(1)
    return 1 / v

@simstudy.vectorized
def wrong_axis(x): return x.mean(axis=0)

@simstudy.vectorized
def no_axis(x): return (x - x.mean()).sum(axis=1)
"""
X = Batch(np.arange(12.0).reshape(4, 3))


def test_one_call_takes_the_batch(code):
    value = code("total(x, 2)", 4, x=X).value
    assert value["estimate"].data.tolist() == (X.data**2).sum(axis=1).tolist()
    assert value["mates"].data.tolist() == [4] * 4


def test_ragged_rows_are_grouped_by_length(code):
    value = code("total(x)", 4, x=Batch(X.data, np.array([1, 3, 1, 2]))).value
    assert value["estimate"].data.tolist() == [0, 12, 6, 19]
    assert value["mates"].data.tolist() == [2, 1, 2, 1]


def test_convergence_is_by_row(code):
    faults = code("total(x)", 2, x=Batch([[1.0], [2.0]])).faults
    assert faults.errors.tolist() == [None, "total did not converge"]


@pytest.mark.parametrize("rows", [5, 7])
def test_errors_warnings_and_crashes_are_traced_to_their_rows(code, rows):
    value, faults = code("fussy(v)", rows, v=Batch(np.arange(rows)))
    errors = [None] * 3 + ["ValueError: three", None, "fussy ended its process with exit status 1"]
    assert faults.errors.tolist() == [*errors, None][:rows]
    assert np.flatnonzero(faults.warnings).tolist() == [0]
    assert value.data[[0, 1, 2, 4]].tolist() == [np.inf, 1, 0.5, 0.25]


def test_the_wrong_length_is_refused(code):
    with pytest.raises(InputError, match=r"for 4 replicates it returned an array of shape \(3,\)"):
        code("wrong_axis(x)", 4, x=X)


def test_an_audit_refuses_a_function_that_mixes_replicates(load):
    audited = load(SOURCE)
    audited.auditing = True
    assert not audited("total(x)['estimate']", x=X.take(np.array([0]))).faults
    assert not audited("fussy(v)", 2, v=Batch([1, 2])).faults
    with pytest.raises(InputError, match="another answer alone"):
        audited("no_axis(x)", 4, x=X)


def test_rng_is_refused(load):
    with pytest.raises(InputError, match="cannot take rng"):
        load("@simstudy.vectorized\ndef f(x, rng): pass")("f(1)")
