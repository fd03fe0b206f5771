"""Agreement with mmrm, geepack and fixest, whose answers `expected.R` stored."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.library.models.joint import joint_test
from tests.library.models.clustered.designs import makers, published
from tests.library.models.clustered.helpers import failure_of, fit_of
from tests.library.models.helpers import numbers

LINES = Path(__file__).with_name("expected.jsonl").read_text("utf-8").splitlines()
EXPECTED = {found.pop("case"): found for found in map(json.loads, LINES)}
HIGHER = {"repeated 48"}  # seven complete subjects, where mmrm stops at a lower maximum
SOME = slice(1, 3)  # the terms whose figures are stored, unless effects are absorbed


def joint(fit):
    estimates, context = fit.models[0].estimates, SimpleNamespace(fail=lambda *_: None)
    result = joint_test(estimates, np.eye(len(estimates.terms))[SOME], np.zeros(1), context)
    return [result["statistic"][0], result["df"][0]]


def figures(case):
    fit, some = fit_of(case), slice(None) if case.model == "feols" else SOME
    found = {name: numbers(fit, name)[some] for name in ("coef", "se")}
    if case.model == "gee":
        found["classic_se"] = numbers(fit_of(case, ', cov="classic"'), "se")[some]
        return found | {name: numbers(fit, name) for name in ("scale", "correlation")}
    found["df"] = [fit.item(term)["df"][0] for term in fit.models[0].estimates.terms[some]]
    if case.model == "feols":
        shares = [numbers(fit, name)[0] for name in ("r_squared", "within_r_squared")]
        return found | {"n": numbers(fit, "n"), "r_squared": shares}
    if case.reml:
        adjusted = fit_of(case, ', df="kenward-roger"')
        found |= {"kr_se": numbers(adjusted, "se")[some], "kr_joint": joint(adjusted)}
    found |= {"covariance": numbers(fit, "covariance")[:2], "joint": joint(fit)}
    return found | {"loglik": numbers(fit, "loglik")}


def check(name, case):
    expected = EXPECTED[name]
    if "error" in expected:
        return
    if expected.get("correlation", [0])[0] >= 1:  # geepack goes on with an indefinite matrix
        assert "not positive definite" in failure_of(case)
        return
    found = figures(case)
    if case.model == "mmrm":
        assert found["loglik"] > max(expected["loglik"] + expected["default_loglik"]) - 1e-7, name
        if name in HIGHER:
            assert found["loglik"] > expected["loglik"][0] + 1
            return
    for key, values in found.items():
        wanted = np.broadcast_to(expected[key], len(values))
        assert_allclose(values, wanted, rtol=2e-5, err_msg=f"{key} of {name}")


def test_the_manuals_examples():
    for name, case in published().items():
        assert "error" not in EXPECTED[name]
        check(name, case)


@pytest.mark.parametrize("kind", ["repeated", "marginal", "panel"])
def test_awkward_designs(kind):
    cases = {name: make for name, make in makers().items() if name.startswith(kind)}
    assert sum("error" not in EXPECTED[name] for name in cases) > 220
    for name, make in cases.items():
        check(name, make())
