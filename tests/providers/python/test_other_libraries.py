"""The examples of the manual, against the same libraries called directly."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso

import simstudy
from simstudy.core.batch import Batch
from simstudy.core.result import as_results

MANUAL = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
FILES = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", MANUAL, re.DOTALL))
SOURCE = FILES["mixed.py"] + FILES["lasso.py"]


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


def run_example(name, folder, *overrides):
    for suffix in ("py", "yaml"):
        (folder / f"{name}.{suffix}").write_text(FILES[f"{name}.{suffix}"])
    return simstudy.run(folder / f"{name}.yaml", overrides, out=folder / "outputs", jobs=1)


def test_the_first_example_runs(tmp_path):
    mse = run_example("estimators", tmp_path).summary.query("measure == 'mse' and n == 40")
    by_method = mse.set_index("method")["value"]
    assert by_method["hodges_lehmann"] < by_method["mean"]


def test_the_mixed_model_study_stores_its_warnings(tmp_path):
    replicates = run_example("mixed", tmp_path, "replicates=6", "grid.tau=[0.1]").replicates()
    assert replicates["warning"].str.contains("ConvergenceWarning").any()
    assert replicates["estimate"].notna().any()


def test_the_lasso_study_summarises_each_target(tmp_path):
    summary = run_example("lasso", tmp_path, "replicates=30").summary
    values = summary.pivot(index="target", columns="penalty", values="value")
    assert set(values.index) == {"squared_error", "false_positives", "exact_support"}
    assert values.loc["false_positives", 0.3] < values.loc["false_positives", 0.05]
