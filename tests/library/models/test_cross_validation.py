import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate

RNG = np.random.default_rng(1)
X, Z, Y = RNG.normal(size=(3, 37))


def cv_residuals(formula, folds, y=Y):
    values = {"x": X + 1e4, "z": Z, "y": y, "folds": folds}
    shared = {name: Batch.shared(value) for name, value in values.items()}
    return evaluate(f"cv_residuals({formula!r}, folds)", shared)


@pytest.mark.parametrize("folds", [np.arange(37), RNG.choice(list("abc"), 37), np.arange(37) // 9])
def test_it_agrees_with_fitting_again(folds):
    y = np.where(np.arange(37) == 5, np.nan, Y)
    design, complete, expected = np.c_[np.ones(37), X, Z, X * Z], ~np.isnan(y), np.empty(37)
    for fold in np.unique(folds):
        train = complete & (folds != fold)
        coef = np.linalg.lstsq(design[train], y[train])[0]
        expected[folds == fold] = (y - design @ coef)[folds == fold]
    found = cv_residuals("y ~ x * z", folds, y).value.row(0)
    np.testing.assert_allclose(found, expected[complete], atol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ x + I(folds == 2)", "y ~ x + I(2 * x)"])
def test_a_term_that_the_other_folds_cannot_estimate_is_a_failure(formula):
    assert "rank deficiency" in cv_residuals(formula, np.arange(37) % 3).faults.errors[0]


def test_a_number_of_folds_is_refused():
    with pytest.raises(InputError, match="folds must label each observation"):
        cv_residuals("y ~ x", 10)
