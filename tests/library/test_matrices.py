"""Matrix helpers and statistics along an axis, against NumPy and SciPy in each replicate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.distributions.helpers import one

LINES = {"X": "draw(normal(), [n, 3])", "A": "draw(normal(), [3, 3])", "S": "X.T @ X"}
CASES = {
    "solve(A, X[0])": lambda X, A: np.linalg.solve(A, X[0]),
    "solve(A, X[:3, :2])": lambda X, A: np.linalg.solve(A, X[:3, :2]),
    "inv(A)": lambda X, A: np.linalg.inv(A),
    "cholesky(S)": lambda X, A: np.linalg.cholesky(X.T @ X),
    "eigenvalues(S)": lambda X, A: np.linalg.eigvalsh(X.T @ X)[::-1],
    "diag(A)": lambda X, A: np.diag(A),
    "diag(X[0])": lambda X, A: np.diag(X[0]),
    "outer(X[:, 0], A[0])": lambda X, A: np.outer(X[:, 0], A[0]),
    "flatten(X)": lambda X, A: X.ravel(),
    "at(X, arange(n), arange(n) % 3)": lambda X, A: X[range(len(X)), np.arange(len(X)) % 3],
    "at(X, -1, [0, -1])": lambda X, A: X[-1, [0, -1]],
    "at(X, 1, 2)": lambda X, A: X[1, 2],
    "cov(X)": lambda X, A: np.cov(X.T),
    "cor(X)": lambda X, A: np.corrcoef(X.T),
    "cor(X, method='spearman')": lambda X, A: stats.spearmanr(X)[0],
    "cor(X, method='kendall')[2, 0]": lambda X, A: stats.kendalltau(X[:, 0], X[:, 2])[0],
    "lag(X[:, 0], 2)": lambda X, A: np.r_[np.nan, np.nan, X[:-2, 0]],
    "lag(X[:, 0], -1, fill=0)": lambda X, A: np.r_[X[1:, 0], 0],
    "cut(X, [-inf, 0, 1, inf])": lambda X, A: np.digitize(X, [0, 1]),
    "weighted_mean(X, exp(X[:, 0]), axis=0)": lambda X, A: np.average(X, 0, np.exp(X[:, 0])),
    "mad(X, center=A[0, 0], axis=1)": lambda X, A: 1.4826 * np.median(abs(X - A[0, 0]), 1),
}
for axis in (0, 1, -1):
    for call, function in {
        "mean(X": np.mean,
        "sum(X": np.sum,
        "min(X": np.min,
        "median(X": np.median,
        "skewness(X": stats.skew,
        "sd(X": lambda X, axis: X.std(axis, ddof=1),
        "any(X > 1": lambda X, axis: (X > 1).any(axis),
        "quantile(X, 0.3": lambda X, axis: np.quantile(X, 0.3, axis),
        "trimmed_mean(X, 0.2": lambda X, axis: stats.trim_mean(X, 0.2, axis),
    }.items():
        CASES[f"{call}, axis={axis})"] = lambda X, A, f=function, axis=axis: f(X, axis)


@pytest.mark.parametrize("n", ["7", "draw(integers(5, 9))"])
@pytest.mark.parametrize("text", CASES)
def test_each_replicate_is_as_in_numpy_whatever_its_batch(text, n):
    lines = {"n": n, **LINES}
    X, A, found = (evaluate(each, rows=5, lines=lines).value for each in ("X", "A", text))
    for row in range(5):
        assert_allclose(found.row(row), CASES[text](X.row(row), A.row(row)), 1e-9, 1e-12)
    assert_array_equal(evaluate(text, lines=lines, first=3).value.row(0), found.row(3))


def test_a_singular_matrix_fails_its_own_replicate():
    lines = {"x": "draw(normal(), 9)", "same": "draw(bernoulli(0.5))"}
    lines["X"] = "column_stack([1, x, 0.1 + x / 3 if same else x**2])"
    same = evaluate("same", rows=200, lines=lines).value.data == 1
    faults = evaluate("inv(X.T @ X)", rows=200, lines=lines).faults
    assert_array_equal(faults.failed, same)
    assert "singular" in faults.errors[same][0]


def test_units_do_not_make_a_matrix_singular():
    units = np.array([1e-12, 1, 1e12])
    correlation = one("ar1(3, 0.5)")
    inverse = one("inv(A)", A=correlation * np.outer(units, units))
    assert_allclose(inverse * np.outer(units, units), np.linalg.inv(correlation), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cut([0, 1, 2, 3, nan], [0, 1, 2])", [0, 0, 1, np.nan, np.nan]),
        ("cut([0, 1, 2, -1], [0, 1, 2], right=False)", [0, 1, 1, np.nan]),
        ("lag([1, 2], 5)", [np.nan, np.nan]),
        ('lag(["a", "b"], fill="c") == "c"', [1, 0]),
        ("at([[1, 2], [3, 4]], [1, nan], 0)", [3, np.nan]),
        ("diag([inf, 1])", [[np.inf, 0], [0, 1]]),
        ("cor([[1, 5], [2, 5]])", [[1, np.nan], [np.nan, np.nan]]),
    ],
)
def test_edges(text, expected):
    assert_array_equal(one(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inv([[1, 2], [2, 4]])", "singular"),
        ("inv([1, 2])", "square matrix"),
        ("solve(ar1(3, 0.5), [1, 2])", "as many rows"),
        ("cholesky([[1, 2], [2, 1]])", "positive semidefinite"),
        ("eigenvalues([[1, 2], [0, 1]])", "symmetric"),
        ("diag(3)", r"diag\(ones\(k\)\)"),
        ("at(ar1(2, 0.5), 0, 2)", "within the matrix"),
        ("sd(ar1(2, 0.5))", "Give axis=0"),
        ("mean(ar1(2, 0.5), axis=2)", "axis must be 0"),
        ("quantile(ar1(2, 0.5), [0.1, 0.9], axis=0)", "one number for each"),
        ("cor([1, 2])", "two vectors or one matrix"),
        ("cut([1, 2], 3)", "both ends"),
        ("cut([1, 2], [0, 2, 1])", "must rise"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)
