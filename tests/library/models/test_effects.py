import json
from pathlib import Path

import numpy as np
import pytest

from simstudy.core.errors import InputError
from tests.library.models.helpers import numbers, on

EXPECTED = json.loads(Path(__file__).with_name("effects.json").read_text())
DATA = EXPECTED["data"] | {"c": np.array(EXPECTED["data"]["c"]) == 1}


def p_value(expression):
    return numbers(on(expression, **DATA), "p_value")[0]


@pytest.mark.parametrize("expression", EXPECTED["cases"])
def test_agrees_with_car(expression):
    assert p_value(expression) == pytest.approx(EXPECTED["cases"][expression], rel=1e-6)


def test_under_sum_contrasts_a_wald_test_is_the_effect_test():
    found = p_value("wald_test(ols('y ~ C(a, Sum) * C(b, Sum)'), 'C(a, Sum)')")
    assert found == pytest.approx(p_value("effect_test(ols('y ~ C(b) * C(a)'), 'C(a)')"))


@pytest.mark.parametrize(
    ("formula", "term"), [("C(a) * C(b)", "C(a)"), ("x * C(b)", "x"), ("C(a) * c", "C(a)")]
)
def test_a_simple_effect_is_not_tested_as_a_main_effect(formula, term):
    with pytest.raises(InputError, match=r"write effect_test\(fit"):
        p_value(f"wald_test(ols('y ~ {formula}'), '{term}')")


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("C(a) * C(b)", ["C(a)", "C(a):C(b)"]),
        ("C(a) * C(b)", ["C(a)[T.1]", "C(a)[T.2]"]),
        ("C(a) * x", ["C(a)"]),
        ("C(a) + C(b) * c", ["C(a)"]),
    ],
)
def test_wald_tests_that_say_what_they_mean_are_left_alone(formula, terms):
    assert 0 < p_value(f"wald_test(ols('y ~ {formula}'), {terms})") < 1


def test_an_unknown_term_lists_those_of_the_formula():
    with pytest.raises(InputError, match=r"Choices: C\(a\), x, C\(a\):x"):
        p_value("effect_test(ols('y ~ C(a) * x'), 'b')")


def test_without_interactions_the_degrees_of_freedom_are_those_of_the_terms_own_columns():
    draws = np.random.default_rng(3)
    site = np.repeat(np.arange(12), draws.integers(1, 9, 12))
    dose = np.where(site < 4, 2, draws.integers(0, 2, len(site)))
    data = {
        "v": draws.normal(size=12)[site] + draws.normal(size=len(site)),
        "site": site,
        "dose": dose,
    }
    fit = 'lmm("v ~ C(dose) + (1 | site)")'
    tests = (on(f'{test}({fit}, "C(dose)")', **data) for test in ("effect_test", "wald_test"))
    np.testing.assert_allclose(*(test["df"] for test in tests), rtol=1e-9)
