"""Ill-conditioned fits keep their digits or fail."""

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

SHIFTS = np.array([0, 10, 100, 200, 400, 1e3, 1e4, 1e5])[:, np.newaxis]


def hc3_by_qr(design, y):
    q, r = np.linalg.qr(design)
    residuals, leverages = y - q @ (q.T @ y), (q * q).sum(axis=1)
    return np.linalg.norm(np.linalg.solve(r, q.T) * residuals / (1 - leverages), axis=1)


def standard_errors(formula, **data):
    values = {name: Batch(rows) for name, rows in data.items()}
    return evaluate(f'ols("{formula}", cov="HC3").se', values, len(data["y"])).value.data


@pytest.mark.parametrize("shifted", ["x", "y"])
def test_rows_keep_their_digits_and_their_bits_however_far_from_zero(shifted):
    x, y = np.random.default_rng(0).standard_normal((2, len(SHIFTS), 37))
    x, y = (x + SHIFTS, y) if shifted == "x" else (x, y + SHIFTS)
    together = standard_errors("y ~ x", x=x, y=y)
    for row, found in enumerate(together):
        design = np.column_stack([np.ones(37), x[row]])
        np.testing.assert_allclose(found, hc3_by_qr(design, y[row]), rtol=1e-9)
        assert (standard_errors("y ~ x", x=x[[row]], y=y[[row]])[0] == found).all()


def test_many_terms():
    y, *columns = np.random.default_rng(0).standard_normal((7, 1, 37))
    data = {f"x{place}": column for place, column in enumerate(columns)}
    found = standard_errors("y ~ " + " + ".join(data), y=y, **data)
    design = np.vstack([np.ones(37), *columns]).T
    np.testing.assert_allclose(found[0], hc3_by_qr(design, y[0]), rtol=1e-9)


def test_cox_fails_where_an_outlier_leaves_its_standard_error_no_digits():
    generator, rows = np.random.default_rng(0), 40
    x = generator.standard_normal((rows, 200))
    time, hit = generator.exponential(np.exp(x)), np.ones(x.shape)
    x[:, 0], time[:, 0], hit[:, 0] = np.geomspace(1e5, 1e9, rows), 1, 0  # its risk vanishes

    def fit(start):
        data = {"x": x, "time": time, "hit": hit}
        values = {name: Batch(vectors[:, start:]) for name, vectors in data.items()}
        return evaluate('cox("time ~ x", event=hit)["x"].se', values, rows)

    (found, faults), (without, _) = fit(0), fit(1)
    kept = ~faults.failed
    assert kept[:15].all()
    np.testing.assert_allclose(found.data[kept], without.data[kept], rtol=2e-4)


@pytest.mark.parametrize(
    "fit",
    [
        'glm("I(count == 0) ~ x", "binomial")',
        'glm("count ~ x", "poisson")',
        'survival_regression("time ~ x", event=count > 0)',
    ],
)
def test_an_outlier_without_weight_leaves_the_standard_error_alone(fit):
    generator, rows = np.random.default_rng(0), 6
    x = generator.standard_normal((rows, 200))
    time, count = generator.exponential(np.exp(x)), generator.poisson(np.exp(-x)).astype(float)
    x[:, 0], count[:, 0] = np.geomspace(1e3, 1e8, rows), 0

    def se(start):
        data = {"x": x, "time": time, "count": count}
        values = {name: Batch(vectors[:, start:]) for name, vectors in data.items()}
        return evaluate(f'{fit}["x"].se', values, rows).value.data

    np.testing.assert_allclose(se(0), se(1), rtol=1e-6, equal_nan=False)
