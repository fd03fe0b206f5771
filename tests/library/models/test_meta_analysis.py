import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate
from tests import manual

CASES = json.loads(Path(__file__).with_name("meta_analysis.json").read_text())
FIELDS = ("estimate", "se", "lower", "p_value", "tau2", "i2", "q", "q_p_value", "prediction_upper")


def pooled(y, v, options=""):
    y, v = np.atleast_2d(y), np.atleast_2d(v)
    return evaluate(f"meta_analysis(y, v, {options})", {"y": Batch(y), "v": Batch(v)}, len(y))


@pytest.mark.parametrize("options", CASES[0]["answers"])
def test_it_agrees_with_metafor(options):
    method, test = options.split()
    written = f"{0 if method == 'EE' else method!r}, {test.replace('knha', 'hartung-knapp')!r}"
    for case in CASES:
        result = pooled(case["y"], case["v"], written).value
        found = [result[name][0] for name in FIELDS]
        assert_allclose(found, case["answers"][options], rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_it_finds_the_highest_of_several_peaks(method):
    generator = np.random.default_rng(0)
    v = np.exp(generator.uniform(-6, 3, (1000, 4)))
    y = generator.standard_t(2, v.shape) * np.sqrt(v)

    def loglik(tau2):
        w = 1 / (v + tau2[..., np.newaxis])
        residuals = y - np.average(y + 0 * w, -1, w, keepdims=True)
        restriction = np.log(w.sum(-1)) if method == "REML" else 0
        return (np.log(w) - w * residuals**2).sum(-1) - restriction

    grid = loglik(np.append(0, np.geomspace(1e-5, 1e4, 300))[:, np.newaxis])
    rises_again = (np.diff(np.sign(np.diff(grid, axis=0)), axis=0) > 0).any(axis=0)
    assert rises_again.sum() > 20
    assert (loglik(pooled(y, v, repr(method)).value["tau2"]) >= grid.max(axis=0) - 1e-9).all()


@pytest.mark.parametrize(
    ("y", "v", "options", "error"),
    [
        ([1, np.nan], [1, 1], "", "one study"),
        ([1], [1], "0, 'hartung-knapp'", "one study"),
        ([np.nan], [1], "", "no complete studies"),
        ([1, 2], [1, 0], "", "variances positive"),
        ([1, np.inf], [1, 1], "", "must be finite"),
        ([0.1, 0.1, 0.1], [1, 2, 3], "test='hartung-knapp'", "essentially constant"),
    ],
)
def test_degenerate_data_are_named_failures(y, v, options, error):
    assert error in pooled(y, v, options).faults.errors[0]


def test_one_study_with_a_given_tau2_is_its_own_answer():
    result = pooled([2.0], [0.75], "0.25").value
    assert (result["estimate"], result["se"]) == (2, 1)


def test_the_recipe_for_publication_bias(run_study):
    (study,) = manual.studies("meta-analysis")
    cells = run_study(study).summary.set_index(["effect", "chance", "method", "measure"])
    for cell, wanted in {
        (0.4, 1, "egger", "rejection"): 0.05,
        (0.4, 1, "pooled", "bias"): 0,
    }.items():
        assert abs(cells.value[cell] - wanted) < 4 * cells.mcse[cell]
    assert cells.value[0, 0.1, "pooled", "bias"] > 0.05
    assert abs(cells.value[0, 0.1, "pet_peese", "bias"]) < cells.value[0, 0.1, "pooled", "bias"]
