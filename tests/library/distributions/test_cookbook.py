"""Run each recipe of the cookbook, and hold what it generates against theory."""

import re

import numpy as np
import pytest
import yaml
from scipy import stats

import simstudy
from tests import manual
from tests.library.distributions.helpers import LEVEL

PAGE = manual.text("cookbook")
RECIPES = dict(re.findall(r"^### (.+?)\n.*?```yaml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))

AGE = np.arange(120) % 60 + 20
PRESSURE = 100 + AGE / 2
SIZE = stats.poisson(8).expect(lb=2, conditional=True)

#: For each recipe, expressions and their expected values.
EXPECTED = {
    "Exchangeable correlation": {"cov(X[:, 0], X[:, 3])": 0.3, "var(y)": 2.55},
    "AR(1) correlation": {"cov(x1, X[:, 1])": 1.2, "cov(x1, X[:, 2])": 1.8, "var(X[:, 2])": 25},
    "Gaussian copula": {
        'cor(cost, stay, method="kendall")': 2 / np.pi * np.arcsin(0.7),
        "mean(cost)": 2,
        "mean(log(stay) ** 2)": 1,
        "var(visits)": 3,
    },
    "Skewed and heavy-tailed covariates": {
        "cor(X)[0, 2] * sd(X, axis=0)[0] * sd(X[:, 2])": 0.4,
        "mean(X[:, 1] ** 3)": 1,
        "cov(T)[0, 1]": 0.4,
    },
    "Counts in categories": {
        "mean(counts, axis=0)[2]": 25,
        "var(counts[:, 0])": 50 * 0.2 * 0.8 * 60 / 11,
    },
    "Fixed design": {"cov(x, y) / var(x)": 2},
    "Clusters of random size": {
        "length(y)": 20 * SIZE,
        "(y[0] - 0.3 * treated[0]) * (y[1] - 0.3 * treated[1])": 0.25,
        "(y[0] - 0.3 * treated[0]) * (y[-1] - 0.3 * treated[-1])": 0,
        "mean((y - 0.3 * treated) ** 2)": 1.25,
        "sum(per_group(mean, treated, cluster))": 10,
    },
    "Longitudinal data": {
        "mean(y[time == 3])": 13,
        "var(y[time == 0])": 5,
        "cov(y[time == 1], y[time == 3])": 4 + 4 * 0.3 + 3 * 0.25,
    },
    "Dropout after a random number of visits": {
        "sum(time == 0)": 30,
        "sum(time == 4)": 6,
        "sum(time > 4)": 0,
        "var(y[time == 0])": 2,
    },
    "Autoregressive series": {
        "length(y)": 100,
        "y[0] ** 2": 1 / 0.51,
        "mean(y[1:] * y[:-1])": 0.7 / 0.51,
    },
    # Events less the hazard that was lived through have mean 0 in any group.
    "Proportional hazards with censoring": {
        "mean((died - 0.1 * time ** 1.5)[treated == 0])": 0,
        "mean((died - 0.1 * time ** 1.5 * exp(-0.5))[treated == 1])": 0,
        "mean((time == 5)[treated == 0])": np.exp(-0.1 * 5**1.5 - 0.25),
    },
    "Any baseline hazard": {
        "mean(time[x == 0] > 1)": 0.5,
        "mean(time[x == 1] > 1)": 0.5 ** np.exp(0.7),
    },
    "False discoveries": {"false_share": 0.05 * 45 / 50},
    "A true value from a large population": {
        "mean(y[treated]) - mean(y[not treated]) - risk_difference": 0
    },
    "Drawing from a real data set": {
        "mean(pressure)": PRESSURE.mean(),
        "var(age)": AGE.var(),
        "cor(age, pressure)": 1,
    },
}


@pytest.fixture
def means(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.column_stack([AGE, PRESSURE])
    np.savetxt("patients.csv", table, "%g", ",", header="age,pressure", comments="")

    def run(title, expressions):
        methods = {text: f"1.0 * ({text})" for text in expressions}
        study = {"replicates": 2000, "methods": methods, "measures": ["mean"]}
        return simstudy.run(yaml.safe_load(RECIPES[title]) | study).summary.set_index("method")

    return run


def test_every_recipe_is_checked():
    assert list(RECIPES) == list(EXPECTED)
    assert len(RECIPES) == PAGE.count("```yaml")


@pytest.mark.parametrize("title", EXPECTED)
def test_recipe(title, means):
    summary = means(title, EXPECTED[title])
    assert not summary.failed.any()
    for text, expected in EXPECTED[title].items():
        allowed = stats.norm.isf(LEVEL / 2) * summary.mcse[text] + 1e-9
        assert summary.value[text] == pytest.approx(expected, abs=allowed), text


def test_a_fixed_design_is_the_same_in_every_replicate(means):
    summary = means("Fixed design", ["x[0]", "y[0]"])
    assert summary.mcse["x[0]"] < 1e-12 < summary.mcse["y[0]"]
