"""Methods from other libraries, against the same libraries called directly."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso

import simstudy
from simstudy.core.batch import Batch
from simstudy.core.result import as_results
from tests import manual

SOURCE = """
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import Lasso


def mixed(y, x, cluster):
    fit = sm.MixedLM(y, sm.add_constant(x), cluster).fit()
    lower, upper = fit.conf_int()[1]
    return {
        "estimate": fit.params[1],
        "se": fit.bse[1],
        "lower": lower,
        "upper": upper,
        "converged": fit.converged,
    }


def lasso(X, y, penalty):
    return Lasso(alpha=penalty).fit(X, y)


def score(model, beta):
    chosen = model.coef_ != 0
    return {
        "squared_error": np.sum((model.coef_ - beta) ** 2),
        "false_positives": np.sum(chosen & (beta == 0)),
        "exact_support": np.array_equal(chosen, beta != 0),
    }
"""


def test_a_mixed_model_and_its_convergence_warnings(code):
    rng = np.random.default_rng(0)
    x, y, group = rng.normal(size=(8, 30)), rng.normal(size=(8, 30)), np.arange(30) // 5
    value, faults = code("mixed(y, x, g)", 8, y=Batch(y), x=Batch(x), g=Batch.shared(group))
    result = as_results(value)[""]
    for row in range(8):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = sm.MixedLM(y[row], sm.add_constant(x[row]), group).fit()
        raised = {f"{each.category.__name__}: {each.message}" for each in caught}
        assert set((faults.warnings[row] or "").splitlines()) == raised
        assert faults.failed[row] != fit.converged
        if fit.converged:
            assert result["estimate"][row] == pytest.approx(fit.params[1])
            assert result["se"][row] == pytest.approx(fit.bse[1])
    assert any("ConvergenceWarning" in (warning or "") for warning in faults.warnings)


def test_a_lasso_gives_one_target_for_each_metric(code):
    rng = np.random.default_rng(0)
    x, beta = rng.normal(size=(3, 40, 4)), np.array([2, 1, 0, 0.0])
    y = x @ beta + rng.normal(size=(3, 40))
    values = {"X": Batch(x), "y": Batch(y), "beta": Batch.shared(beta)}
    results = as_results(code("score(lasso(X, y, 0.1), beta)", 3, **values).value)
    assert list(results) == ["squared_error", "false_positives", "exact_support"]
    for row in range(3):
        coef = Lasso(alpha=0.1).fit(x[row], y[row]).coef_
        assert results["squared_error"]["estimate"][row] == pytest.approx(sum((coef - beta) ** 2))
        assert results["false_positives"]["estimate"][row] == np.count_nonzero(coef[2:])
        assert results["exact_support"]["event"][row] == ((coef != 0) == (beta != 0)).all()


@pytest.fixture
def example(cli, write):
    for name, body in manual.files("python").items():
        write(name, body)
    return lambda name, *overrides: simstudy.run(f"{name}.yaml", overrides, jobs=1).summary


def test_the_manuals_first_example(example):
    mse = example("estimators").query("measure == 'mse' and n == 40").set_index("method").value
    assert mse["hodges_lehmann"] < mse["mean"]


def test_the_manuals_forest(example):
    errors = example("forest", "replicates=2", "grid.trees=[10]").set_index("method").value
    assert errors["forest"] < errors["constant"]
