"""Properties of every registered test, model and resampler, on small samples full of ties.

Each function is called as in its example, and with each choice of each of its options. One whose
example holds a constant in the data's unit, or reads `x` and `y` as something other than
measurements, needs an entry in `OWN_CALLS`.
"""

import ast
import inspect
from contextlib import suppress
from functools import cache
from typing import Literal, get_args, get_origin

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.builtin import builtin_functions
from simstudy.core.errors import InputError
from simstudy.core.result import as_results
from simstudy.language.standalone import evaluate

ROWS, SIZE, CONFIDENCE = 120, 14, 0.873  # no discrete p-value lies on this level
OPPOSITE = {"less": "greater", "greater": "less"}

#: In place of a function's example. `unit` is what `x` and `y` are multiplied by.
OWN_CALLS = {
    "z_test": ["z_test(x, sd=abs(unit))"],
    "meta_analysis": ["meta_analysis(x, time * abs(unit))"],
    "bootstrap": ["bootstrap(cor(x, y), rows=[x, y], resamples=99, inner_resamples=9)"],
    "p_adjust": [],
    "cv_residuals": [],
    "posterior": [],
    "glmm": [],  # its Hessian comes from differences, so its own tests allow more
    "simulate": [],
    "predict": ['predict(ols("y ~ x"), {"x": unit}, interval="confidence")'],
}
#: Calls whose test and interval rest on different approximations, as their manuals say.
UNRELATED_INTERVAL = ["cor_test(x, y)"]
#: Forms that no example or option leads to.
MORE_CALLS = [
    "t_test(x)",
    "t_test(x, y, trim=0.2)",
    "t_test(x, y, paired=True, trim=0.2)",
    "sign_test(x, y)",
    "sign_test(x, y, mu=unit)",
    "sign_test(x - y, mu=unit)",
    "wilcoxon_test(x)",
    "wilcoxon_test(x - y)",
    "wilcoxon_test(x, mu=31 * unit)",
    "wilcoxon_test(x, y, mu=unit)",
    "wilcoxon_test(x, y, paired=True, mu=unit)",
    "wilcoxon_test(x, y, paired=True, exact=False)",
    "kruskal_test(x - y, group)",
    "cor_test(x - y, y, 'spearman')",
    "cor_test(x - y, y, 'kendall')",
    "ols('y ~ 0 + C(group, levels=[0, 1, 2])', cov='HC0')",
    "ols('y ~ x', cluster=group)",
    "bootstrap(median(x), resamples=99, inner_resamples=9)",
    "bootstrap(mean(x - y), rows=[x, y], resamples=99, inner_resamples=9)",
    "bootstrap(t_test(x), resamples=199)",
    "jackknife(mean(x))",
    "permutation_test(t_test(x, mu=31 * unit), flip=x, resamples=199)",
    "permutation_test(anova(y, group), shuffle=y, resamples=199)",
]


@cache
def data(unit=1.0):
    """Whole numbers in a unit. Rows range from nearly constant to hardly tied."""
    generator = np.random.default_rng(0)
    spread = np.geomspace(0.15, 8, ROWS)[:, np.newaxis]
    sizes = generator.integers(4, SIZE + 1, ROWS)
    level, noise = generator.normal(size=(2, ROWS, SIZE))
    vectors = {
        "x": unit * np.rint(31 + spread * level),
        "y": unit * np.rint(30 + spread * (level + noise)),
        "time": abs(unit) * generator.integers(1, 9, (ROWS, SIZE)),
        "hit": generator.random((ROWS, SIZE)) < 0.6,
        "group": np.tile(np.arange(SIZE) % 3, (ROWS, 1)),
    }
    numbers = {"n": sizes, "successes": sizes // 3, "unit": np.full(ROWS, unit)}
    found = {name: Batch(1.0 * values, sizes) for name, values in vectors.items()}
    return found | {name: Batch(1.0 * values) for name, values in numbers.items()}


def outermost(call):
    tree = ast.parse(call, mode="eval")
    return tree, next(node for node in ast.walk(tree) if isinstance(node, ast.Call))


@cache
def parameters(call):
    """Those of the outermost function that the call does not give by position."""
    node = outermost(call)[1]
    signature = inspect.signature(builtin_functions()[node.func.id].implementation, eval_str=True)
    return dict(list(signature.parameters.items())[len(node.args) :])


def changed(call, name, text):
    tree, node = outermost(call)
    node.keywords = [keyword for keyword in node.keywords if keyword.arg != name]
    node.keywords.append(ast.keyword(name, ast.parse(text, mode="eval").body))
    return ast.unparse(tree)


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    parts = [choice for part in get_args(annotation) for choice in choices(part)]
    return [False, True] if annotation is bool else parts


def variants(call):
    for name, parameter in parameters(call).items():
        for choice in choices(parameter.annotation):
            if choice != parameter.default and f"{name}={choice!r}" not in call.replace('"', "'"):
                yield changed(call, name, repr(choice))


def examples():
    for name, function in builtin_functions().items():
        if function.group in ("test", "model", "resampling"):
            yield from OWN_CALLS.get(name, [function.example])


CALLS = [*examples(), *MORE_CALLS]


def fields(call, values):
    """By target and field, and missing where a replicate failed."""
    value, faults = evaluate(call, values, ROWS, confidence=CONFIDENCE)
    return {
        target: {
            name: np.where(faults.failed, np.nan, result[name])
            for name in ("estimate", "lower", "upper", "p_value")
            if name in result
        }
        for target, result in as_results(value).items()
    }


@cache
def each_variant(call):
    """With its fields in whole units. Some options do not suit the example."""
    found = [(call, fields(call, data()))]
    for variant in variants(call):
        with suppress(InputError):
            found.append((variant, fields(variant, data())))
    return found


def assert_close(found, expected, message):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=message)


@pytest.mark.parametrize("call", CALLS)
def test_a_change_of_unit_changes_no_p_value(call):
    for variant, whole in each_variant(call):
        for unit in (0.1, 1e-20 / 3, 2.54e15):
            for target, found in fields(variant, data(unit)).items():
                if "p_value" in found and target != "Intercept":  # with a log link, it moves
                    own = whole[target]
                    # An estimate of 0 with an SE of 0 gives no scale by which to know rounding.
                    at_limit = (own.get("lower") == 0) | (own.get("upper") == 0)
                    rows = np.ones(ROWS, bool) ^ (at_limit & np.isnan(own["p_value"]))
                    assert_close(found["p_value"][rows], own["p_value"][rows], f"{variant} {unit}")


@pytest.mark.parametrize("call", CALLS)
def test_negating_the_data_mirrors_the_interval(call):
    for variant, plain in each_variant(call):
        side = next((s for s in OPPOSITE if f"alternative={s!r}" in variant), None)
        same = fields(variant, data(-1.0))
        opposite = (
            fields(changed(variant, "alternative", repr(OPPOSITE[side])), data(-1.0))
            if side
            else same
        )
        for target, own in plain.items():
            if "lower" not in own or "log" in variant:
                continue
            if np.allclose(same[target]["estimate"], own["estimate"], equal_nan=True):
                found, expected = same[target], own
            else:
                found = opposite[target]
                expected = own | {
                    "estimate": -own["estimate"],
                    "lower": -own["upper"],
                    "upper": -own["lower"],
                }
            for name in own:
                assert_close(found[name], expected[name], f"{variant} {name}")


@pytest.mark.parametrize("call", [call for call in CALLS if call not in UNRELATED_INTERVAL])
def test_the_test_rejects_just_what_the_interval_leaves_out(call):
    for variant, plain in each_variant(call):
        name = next((n for n in ("mu", "null", "ratio") if n in parameters(variant)), None)
        for target, own in plain.items():
            if not {"lower", "p_value"} <= own.keys():
                continue
            steps = np.random.default_rng(1).uniform(-1.5, 1.5, (2, ROWS))
            width = np.nan_to_num(own["upper"] - own["lower"], posinf=3.0)
            for step in steps if name else [None]:
                null, found = 0.0, own
                if name:
                    null = np.nan_to_num(own["estimate"] + step * (width + 0.01))
                    null = abs(null) + 0.01 if name == "ratio" else null
                    values = data() | {"tried": Batch(null)}
                    found = fields(changed(variant, name, "tried"), values)[target]
                known = ~np.isnan(found["p_value"] + (found["lower"] - found["upper"]))
                inside = (found["lower"] <= null) & (null <= found["upper"])
                wrong = known & (inside != (found["p_value"] > 1 - CONFIDENCE))
                assert not wrong.any(), (variant, np.flatnonzero(wrong))
