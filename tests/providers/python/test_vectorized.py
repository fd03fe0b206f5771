import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError

SOURCE = """
sys.shapes = []  # where it does not count as state of the code

@simstudy.vectorized
def total(x, power=1):
    assert np.ndim(power) == 0
    sys.shapes.append(x.shape)
    return {"estimate": (x**power).sum(axis=1), "df": 3, "converged": x[:, 0] != 2}

def shapes():
    seen = repr(sys.shapes)
    sys.shapes.clear()
    return seen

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


def with_shapes(code, text, x):
    """The value of an expression, and the shapes that `total` was called with once audited."""
    for _ in range(2):
        value, shapes = code(text, x.rows, x=x).value, code("shapes()").value.levels[0]
    return value, shapes


def test_one_call_takes_the_batch(code):
    value, shapes = with_shapes(code, "total(x, 2)", X)
    assert value["estimate"].data.tolist() == (X.data**2).sum(axis=1).tolist()
    assert value["df"].data.tolist() == [3] * 4
    assert shapes == "[(4, 3)]"


def test_ragged_rows_are_grouped_by_length(code):
    value, shapes = with_shapes(code, "total(x)", Batch(X.data, np.array([1, 3, 1, 2])))
    assert value["estimate"].data.tolist() == [0, 12, 6, 19]
    assert shapes == "[(2, 1), (1, 2), (1, 3)]"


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


def test_a_function_that_mixes_replicates_is_refused_every_time(code):
    for _ in range(2):
        with pytest.raises(InputError, match="another answer alone"):
            code("no_axis(x)", 4, x=X)


def test_rng_is_refused(load):
    with pytest.raises(InputError, match="cannot take rng"):
        load("@simstudy.vectorized\ndef f(x, rng): pass")("f(1)")
