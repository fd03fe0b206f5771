"""The tests of a fit's terms that expressions can call."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import ZERO, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Number, Numeric, Rule
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Value, take
from simstudy.library.inference.t_result import t_result
from simstudy.library.models.fit import Fit, Model
from simstudy.library.models.joint import joint_test
from simstudy.primitives.matrices import row_products, sum_of_squares

_TYPE = Rule("2 or 3", lambda values: (values == 2) | (values == 3))


@register("test", 'wald_test(ols("y ~ x + C(group)"), "C(group)")')
def wald_test(
    fit: Fit, terms: str | list[str] | None = None, null: Numeric | float = 0, *, context: Context
) -> Value:
    """The joint test that several coefficients of a fit equal `null`, by the fit's covariance.

    `terms` is a name or a list of names, by default all but the intercept. A term of the formula,
    such as `"C(g)"`, stands for all its columns. `null` is one number, or one for each column.
    Beside an interaction with a categorical factor, test a main effect with `effect_test`.

    Where the terms have t tests this is an F test, with `df_numerator` and the denominator's `df`.
    Otherwise it is a chi-square test.
    """
    nulls = null if isinstance(null, Batch) else Batch.shared(null)

    def test(model: Model, rows: Ints | None, own: Context) -> Result:
        columns = model.tested([terms] if isinstance(terms, str) else terms, own)
        values = (nulls if rows is None else nulls.take(rows)).regular()
        if values.shape not in ((), (len(columns),)):
            raise InputError(f"null must be one number or {len(columns)}: {', '.join(columns)}")
        names = np.array(model.estimates.terms)
        picks = (np.array(columns)[:, np.newaxis] == names).astype(float)
        return joint_test(model.estimates, picks, values.data.reshape(values.rows, -1), own)

    return fit.apply(test, context)


@register("test", 'effect_test(ols("y ~ hit * C(group)"), "C(group)")')
def effect_test(fit: Fit, term: str, type: Annotated[int, _TYPE] = 3, *, context: Context) -> Value:
    """The Wald test of a main effect or an interaction, as car's `Anova` under sum contrasts.

    Type 3 averages the term's effect over the levels of the factors that it interacts with, all
    weighted alike, and holds numeric variables at 0. Type 2 assumes that the interactions which
    contain the term are absent. Truth values count as two levels. Neither depends on the coding.

    It uses the fit's covariance, and is an F or a chi-square test as `wald_test` is.
    """

    def test(model: Model, rows: Ints | None, own: Context) -> Result:
        name, coding = model.formula_term(term), model.sum_coding
        absent = coding.hypothesis(coding.containing(name) if type == 2 else [])
        hypothesis = np.vstack([absent, coding.hypothesis([name])])
        return joint_test(model.estimates, hypothesis, ZERO, own, given=len(absent))

    return fit.apply(test, context)


@register("test", 'contrast(ols("y ~ x + hit"), {"Intercept": 1, "hit": 1})')
def contrast(
    fit: Fit,
    weights: dict[str, Number],
    null: Number = ZERO,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Value:
    """The estimate, test and interval of a weighted sum of a fit's coefficients.

    `weights` maps names of coefficients to numbers, as in `{"a": 1, "b": -1}`. It uses the fit's
    covariance and its method for the degrees of freedom.
    """
    if not weights:
        raise InputError('weights must name a coefficient, as in {"x": 1}')

    def test(model: Model, rows: Ints | None, own: Context) -> Result:
        given, centre = (weights, null) if rows is None else take((weights, null), rows)
        estimates = model.estimates
        combination = np.zeros((max(map(len, given.values())), len(estimates.terms)))
        for name, weight in given.items():
            combination[:, model.position(name)] += weight
        own.fail(np.count_nonzero(combination, axis=1) == 0, "all the weights are 0")
        row = combination[:, np.newaxis]
        estimate = row_products(row, estimates.coef[..., np.newaxis])[:, 0, 0]
        se = np.sqrt(sum_of_squares(row_products(row, estimates.require_cov_factor())[:, 0], 1))
        df = estimates.df_of(combination)
        result = t_result(estimate, se, df, centre, alternative, estimates.confidence)
        if "selected" not in estimates.fields:
            return result
        dropped = (se == 0) & (estimate == centre)
        tested = {"statistic": 0.0, "p_value": 1.0}
        return result.with_fields({k: np.where(dropped, v, result[k]) for k, v in tested.items()})

    return fit.apply(test, context)
