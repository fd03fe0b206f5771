"""What R functions receive, and how their returns are read."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.originals import as_data_set
from simstudy.study.plain_value import plain_value
from simstudy.tables.load import columns_of

SOURCE = r"""
give <- function(code, i = 0) eval(str2lang(code))
shown <- function(x) paste(deparse(x, width.cutoff = 500), collapse = "")
is_same <- function(x, code, i = 0) identical(x, eval(str2lang(code)))
welch <- function(x, y) t.test(x, y)
my.args <- function(a, conf.level = 0.9, lambda, ..., last = 1) {
  shown(list(a, conf.level, if (!missing(lambda)) lambda, list(...), last))
}
slope <- function(fit) coef(fit)[2]
frame <- function() data.frame(g = gl(2, 6, labels = c("z", "a")), s = letters[1:12], y = rnorm(12))
form <- function(d) is.data.frame(d) && identical(levels(d$g), c("z", "a")) && is.character(d$s)
columns <- function(m) mean(m[, "b"])
average <- function(x) mean(x)
.hidden <- function() 1
"""
ROWS = Batch(np.arange(3))


def given(code, text):
    value, faults = code("give(code)", code=text)
    assert faults.errors is None
    return plain_value(value)


@pytest.mark.parametrize(
    ("argument", "received"),
    [
        ("20", "20"),
        ("nan", "NA_real_"),
        ("None", "NULL"),
        ("[1.5, nan, inf]", "c(1.5, NA, Inf)"),
        ("[1, nan, 0] > 0", "c(TRUE, NA, FALSE)"),
        ("'é'", '"é"'),
        ("['b', 'a']", 'c("b", "a")'),
        ("arange(0)", "numeric(0)"),
        ("column_stack([[1, 2], [3, 4], [5, 6]])", "matrix(c(1, 2, 3, 4, 5, 6), 2)"),
        ("{'n': 3, 'inner': {'x': [1, 2]}}", "list(n = 3, inner = list(x = c(1, 2)))"),
        ("[[1, 2], [3]]", "list(c(1, 2), 3)"),
        ("[range(i) for i in [2, 0, 1]]", "list(c(0, 1), numeric(0), 0)"),
        ("trial", 'data.frame(arm = factor(c("b", "a"), c("b", "a")), y = c(1, NA))'),
    ],
)
def test_arguments(code, argument, received):
    frame = pd.DataFrame({"arm": pd.Categorical(["b", "a"], ["b", "a"]), "y": [1, None]})
    trial = as_data_set(columns_of(frame))
    value, _ = code(f"is_same({argument}, code)", code=received, trial=trial)
    assert plain_value(value) is True, plain_value(code(f"shown({argument})", trial=trial).value)


def test_each_row_gets_its_own_length(code):
    value, _ = code("is_same(arange(i), 'seq_len(i) - 1', i)", 3, i=ROWS)
    assert value.data.all()


def test_names_with_dots_keywords_and_defaults(code):
    assert plain_value(code("my_args(1)").value) == "list(1, 0.9, NULL, list(), 1)"
    value, _ = code("my_args(1, lambda_=2, other=3, last=4, conf_level=5)")
    assert plain_value(value) == "list(1, 5, 2, list(other = 3), 4)"
    assert plain_value(code("my_args(1, 2, 3, 4)").value) == "list(1, 2, 3, list(4), 1)"
    assert not [name for name in code.catalogue.functions if "hidden" in name]


@pytest.mark.parametrize(
    ("returned", "read"),
    [
        ("2L", 2),
        ("TRUE", True),
        ("'é'", "é"),
        ("c(1, NA)", [1, np.nan]),
        ("c(1L, NA)", [1, np.nan]),
        ("I(3)", [3]),
        ("matrix(1:6, 2)", [[1, 3, 5], [2, 4, 6]]),
        ("quantile(1:3, 0.5)", 2),
        ("residuals(lm(c(1, 3) ~ 0))", [1, 3]),
        ("c(p.value = 0.5)", {"p_value": 0.5}),
        ("c(a = 1, b = 2)", {"a": 1, "b": 2}),
        ("c(a = TRUE, b = FALSE)", {"a": True, "b": False}),
        ("table(c('u', 'v', 'v'))", {"u": 1, "v": 2}),
        ("list(estimate = c(x = 1), se = matrix(2), converged = TRUE)", {"estimate": 1, "se": 2}),
        ("list(a = list(df = c(df = 3)), b = 1:2)", {"a": {"df": 3}, "b": [1, 2]}),
        ("list(1, c(x = 2))", [1, 2]),
        ("data.frame(y = 1, g = 'a')", {"y": [1], "g": ["a"]}),
        ("data.frame(estimate = 1:2, se = 3:4)", {"estimate": [1, 2], "se": [3, 4]}),
        ("data.frame(estimate = 1, conf.low = 0)", {"estimate": 1, "lower": 0}),
        ("data.frame(term = factor('x'), std.error = 2)", {"x": {"se": 2}}),
        ("data.frame(se = 1:2, row.names = c('u', 'v'))", {"u": {"se": 1}, "v": {"se": 2}}),
    ],
)
def test_returns(code, returned, read):
    np.testing.assert_equal(given(code, returned), read)


def test_a_factor_keeps_the_order_of_its_levels(code):
    value, _ = code(
        'give(\'factor(c("z", "m", "a")[1:(i + 1)], c("z", "m", "a"))\', i + 1)',
        2,
        i=ROWS.take([0, 1]),
    )
    assert value.levels == ("z", "m", "a")


def test_truth_values_may_be_missing_in_some_replicates(code):
    value, _ = code("give('c(TRUE, if (i == 1) NA else FALSE)', i)", 3, i=ROWS)
    assert value.kind is Kind.TRUTH
    np.testing.assert_equal(value.data, [[1, 0], [1, np.nan], [1, 0]])


def test_an_htest_is_a_result(code):
    x, y = [1, 2, 4, 8], [0, 3, 1]
    found, expected = (
        plain_value(code(f"welch({x}, {y})").value),
        stats.ttest_ind(x, y, equal_var=False),
    )
    difference = np.mean(x) - np.mean(y)
    assert found == pytest.approx(
        {
            "estimate": difference,
            "se": difference / expected.statistic,
            "lower": expected.confidence_interval().low,
            "upper": expected.confidence_interval().high,
            "statistic": expected.statistic,
            "df": expected.df,
            "p_value": expected.pvalue,
        }
    )
    assert given(code, "binom.test(3, 10)").keys() == {
        "estimate",
        "lower",
        "upper",
        "statistic",
        "p_value",
    }
    assert given(code, "prop.test(c(30, 10), c(50, 50))")["estimate"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("returned", "error"),
    [
        ("NULL", "give returned NULL"),
        ("NA", "give returned a missing value"),
        ("c(x = NA_real_)", "give returned a missing value"),
        ("1i", "give returned a complex number"),
        ("list(estimate = 1, converged = FALSE)", "give did not converge"),
        ("c(estimate = 1, converged = FALSE)", "give did not converge"),
        ("list(estimate = 1, converged = c(a = TRUE, b = NA))", "give did not converge"),
    ],
)
def test_returns_that_are_failures(code, returned, error):
    assert code("give(code)", code=returned).faults.errors[0] == error


@pytest.mark.parametrize(
    "value",
    [
        "data.frame(g = gl(2, 1, labels = c('z', 'a')), d = as.Date(i:(i + 1), '2020-01-01'))",
        "cbind(a = 1:2, b = i)",
        "c(a = 1, p.value = i)",
        "list(a = NULL, b = list(1, 'x'), f = sum)",
        "list(1, b = i)",
        "array(i, c(2, 2, 2))",
        "c(TRUE, NA)",
        "t.test(c(1, 2, i))",
    ],
)
def test_a_return_reaches_the_next_function_as_it_was(code, value):
    lines = {"made": "give(code, i) if i > 0 else give(code, 0)"}
    same, faults = code("is_same(made, code, i)", 3, lines=lines, code=value, i=ROWS)
    assert faults.errors is None
    assert same.data.all()


def test_an_object_serves_only_another_function(code):
    fit = "give('lm(y ~ x, list(x = 0:1, y = c(0, i)))', i)"
    assert code(f"slope({fit})", 3, i=ROWS).value.data == pytest.approx([0, 1, 2])
    with pytest.raises(InputError, match=r"an R object \(lm\) has no field"):
        code(f"{fit}.coefficients", 3, i=ROWS)


def test_a_length_that_may_be_one_gets_advice_that_works(code):
    with pytest.raises(InputError, match=r"I\(x\)"):
        code("give('seq_len(i)', i)", 3, i=ROWS)
    assert code("length(give('I(seq_len(i))', i))", 3, i=ROWS).value.data.tolist() == [0, 1, 2]


def test_resamples_keep_their_class_levels_and_column_names(code):
    lines = {"d": "frame()", "m": "give('cbind(a = 0, b = rnorm(9))')"}
    formed, faults = code("bootstrap(form(d) + mean(d.y), rows=d, resamples=40)", 2, lines=lines)
    plain, _ = code("bootstrap(1 + mean(d.y), rows=d, resamples=40)", 2, lines=lines)
    assert faults.errors is None
    np.testing.assert_equal(formed["lower"], plain["lower"])
    named, _ = code("bootstrap(columns(m), rows=m, resamples=40)", 2, lines=lines)
    counted, _ = code("bootstrap(mean(m[:, 1]), rows=m, resamples=40)", 2, lines=lines)
    assert named["se"] == pytest.approx(counted["se"])
