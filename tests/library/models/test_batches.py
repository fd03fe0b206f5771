import numpy as np
import pytest

from simstudy.core.result import Result
from simstudy.core.values import take
from simstudy.language.standalone import evaluate

LINES = {
    "n": "draw(integers(0, 40))",
    "x": "draw(normal(), n)",
    "g": "floor(3.2 * draw(uniform(), n))",
    "word": "draw(categorical(['a', 'b'], [0.8, 0.2]), n)",
    "w": "draw(integers(0, 3), n)",
    "y": "where(draw(bernoulli(0.1), n), nan, x + draw(normal(), n))",
    "hit": "draw(bernoulli(expit(x)))",
    "time": "ceil(draw(exponential(0.2), n))",
    "kind": "'HC1' if n % 2 == 0 else 'HC3'",
    "fixed": "arange(11)",
    "noise": "draw(normal(), 11)",
}
ROWS = 30


def rows_of(text, first, rows):
    value, faults = evaluate(text, rows=rows, first=first, lines=LINES)
    for row in range(rows):
        if faults.failed[row]:
            yield faults.errors[row]
        else:
            parts = map(value.field, value.fields) if isinstance(value, Result) else [value]
            yield [(part.row(row) + 0.0).astype(str).tolist() for part in parts]


@pytest.mark.parametrize(
    "text",
    [
        "ols('y ~ x + C(g)', weights=w).coef",
        "ols('y ~ 0 + x + C(g)')['C(g)[3]']",
        "ols('y ~ x * word', cov=kind)['x']",
        "ols('y ~ x + C(g)', cov=kind).residuals",
        "ols('y ~ x', cluster=g, cov='HC2', weights=w)['x']",
        "ols('noise ~ fixed', cov='HC3').vcov",
        "glm('hit ~ y + word', 'binomial', cluster=g)['y']",
        "glm('hit ~ x', 'binomial', link='probit', weights=w).null_deviance",
        "glm('time ~ x', 'poisson', offset=y / 9).aic",
        "cox('time ~ y', event=hit, strata=word)['y']",
        "cox('time ~ x + C(g)').residuals",
        "survival_regression('time ~ y', event=hit).se",
        "logrank_test(time, g, event=y > 0, strata=word)",
        "wald_test(ols('y ~ x + C(g)'), 'C(g)')",
        "predict(ols('y ~ x + C(g)'), {'x': x[:2], 'g': 1}, interval='prediction').upper",
        "simulate(posterior(ols('y ~ x + C(g)')))",
        "simulate(posterior(glm('hit ~ x', 'binomial', weights=w)))",
    ],
)
def test_a_replicate_does_not_depend_on_its_batch(text):
    together = list(rows_of(text, 0, ROWS))
    assert [next(rows_of(text, row, 1)) for row in range(ROWS)] == together
    assert sum(isinstance(row, list) for row in together) >= 8


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + C(g)"])
def test_rows_can_be_picked_from_a_fit(formula):
    fit, picks = evaluate(f"ols('{formula}')", rows=ROWS, lines=LINES).value, np.array([7, 2, 2, 9])
    for field in ("estimate", "p_value"):
        np.testing.assert_array_equal(
            take(fit, picks).item("x")[field], fit.item("x")[field][picks]
        )
