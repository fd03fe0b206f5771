"""What functions receive, and what becomes of their returns."""

from pprint import pformat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.result import as_results
from simstudy.core.values import VOID
from simstudy.providers.child.arguments import each_row
from simstudy.providers.child.assemble import assemble
from simstudy.providers.child.returns import plain
from simstudy.providers.child.shapes import Shape

SOURCE = """
import pandas as pd
from scipy import optimize, stats

def show(*args, **kwargs):
    return repr((*args, *kwargs.items()))[1:-1].rstrip(",")

def options(a, b=2, rng=None, c=object(), *, d=4):
    return f"{a} {b} {type(rng).__name__} {type(c).__name__} {d}"

def spoil(x, y):
    x += 1
    return y.sum()

def pick(i, *sources):
    return eval(sources[i])

KEPT = {"v": np.zeros(1)}

def reuse(i):
    KEPT["v"][0] = i
    return KEPT

def test(x):
    return stats.ttest_1samp(x, 0)

class Model:
    def __init__(self, value):
        self.values = [value]

def use(model):
    model.values.append(1)
    return sum(model.values)

def warn(i):
    if i:
        warnings.warn("odd\\n  data")
        np.log(np.zeros(2))
    return i

def silence():
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    return 0
"""
X = Batch(np.random.default_rng(1).normal(size=(3, 5)))


def words(batch):
    return [batch.levels[int(code)] for code in batch.data]


def pick(code, *sources, outer="{}"):
    """Evaluate with a function that returns one of the sources in each row."""
    call = f"pick(i, {', '.join(map(repr, sources))})"
    return code(outer.format(call), len(sources), i=Batch.of(np.arange(len(sources))))


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("3, 3.0, True, 'a', None", "3, 3.0, True, 'a', None"),
        ("[1, 2], [0.5], [True]", "array([1, 2]), array([0.5]), array([ True])"),
        ("['a', 'bc']", "array(['a', 'bc'], dtype='<U2')"),
        ("{'a': 1}, k=2", "{'a': 1}, ('k', 2)"),
        ("result(estimate=1, se=2)", "{'estimate': 1.0, 'se': 2.0}"),
    ],
)
def test_arguments_arrive_in_their_natural_types(code, arguments, shown):
    assert words(code(f"show({arguments})").value) == [shown]


def test_missing_values_change_the_type_in_their_own_replicate_only(code):
    flags = Batch([[1, 0, np.nan], [1, np.nan, 0]], np.array([2, 2]), Kind.TRUTH)
    text = Batch([0, np.nan], kind=Kind.TEXT, levels=("a",))
    shown = code("show(f, k, t)", 2, f=flags, k=Batch([4, np.nan], kind=Kind.WHOLE), t=text)
    assert words(shown.value) == ["array([ True, False]), 4, 'a'", "array([ 1., nan]), nan, None"]


def test_a_list_of_vectors_that_differ_in_length_arrives_as_a_list(code):
    shown = code("show([range(i) for i in range(k)])", 3, k=Batch.of([2, 0, 1]))
    empty = repr(np.arange(0))
    assert words(shown.value) == [f"[{empty}, array([0])]", "[]", f"[{empty}]"]


def test_defaults_stay_with_the_function(code):
    assert words(code("options(1)").value) == ["1 2 Generator object 4"]
    assert words(code("options(1, 5, 'c', d=0)").value) == ["1 5 Generator str 0"]


def test_a_distribution_is_refused_with_advice(code):
    with pytest.raises(InputError, match=r"distribution cannot be passed.*draw"):
        code("show(normal())")


def test_each_argument_is_a_copy(code):
    assert code("spoil(x, x)", 3, x=X).value.data.tolist() == X.data.sum(axis=1).tolist()
    assert code("spoil(x, x)", 3, x=Batch([[1.0, 2.0]])).value.data.tolist() == [3, 3, 3]


def test_a_return_is_copied_before_the_next_call(code):
    assert code("reuse(i)['v']", 2, i=Batch([5, 6])).value.data.tolist() == [[5], [6]]


def test_failures_are_worded_and_stay_in_their_rows(code):
    sources = "{'pvalue': 0.5, 'converged': True}", "np.nan", "None", "{'converged': False}", "1/0"
    value, faults = pick(code, *sources)
    assert list(value) == ["p_value"]
    assert value["p_value"].data[0] == 0.5
    assert faults.errors.tolist() == [
        None,
        "pick returned a missing value",
        "pick returned None",
        "pick did not converge",
        "ZeroDivisionError: division by zero",
    ]
    traceback = code.traceback_of(f"data.x: {faults.errors[-1]}")
    assert "return eval(sources[i])" in traceback
    assert "usercode" not in traceback


def test_nothing_in_any_row_is_void(code):
    assert pick(code, "None", "np.nan").value is VOID


def test_rows_that_failed_earlier_are_skipped(code):
    value, faults = pick(code, "1/0", "1", outer="warn({} + 1)")
    assert value.data[1] == 2
    assert faults.warnings[0] is None


def test_an_integer_stays_one_among_floats(code):
    assert words(pick(code, "1", "2.0", outer="show({})").value) == ["1", "2.0"]
    shown = pick(code, "np.arange(1)", "np.ones(2)", outer="show({})").value
    assert words(shown) == ["array([0])", "array([1., 1.])"]


@pytest.mark.parametrize("sources", [("1.0", "{'a': 1}"), ("True", "0.5"), ("[1]", "np.eye(2)")])
def test_forms_that_differ_are_refused(code, sources):
    with pytest.raises(InputError, match="in some replicates"):
        pick(code, *sources)


@pytest.mark.parametrize(
    ("source", "recorded"),
    [
        ("np.float32(2)", {"": {"estimate": 2}}),
        ("np.array(1) > 0", {"": {"event": 1}}),
        ("{'a': {'estimate': 1, 'se': 2}}", {"a": {"estimate": 1, "se": 2}}),
        ("pd.Series({'a': 1, 'b': 2})", {"a": {"estimate": 1}, "b": {"estimate": 2}}),
        (
            "pd.DataFrame({'pvalue': [1, 0]}, ['a', 'b'])",
            {"a": {"p_value": 1}, "b": {"p_value": 0}},
        ),
        ("pd.DataFrame({'term': ['a'], 'se': [3]})", {"a": {"se": 3}}),
        ("pd.DataFrame({'estimate': [1], 'se': [3]})", {"": {"estimate": 1, "se": 3}}),
    ],
)
def test_what_a_method_records(code, source, recorded):
    results = as_results(pick(code, source).value)
    assert {t: {name: r[name][0] for name in r.fields} for t, r in results.items()} == recorded


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("(1, 2.5)", "array([1. , 2.5])"),
        ("[[1], [2]]", "array([[1],\n       [2]])"),
        ("(np.ones(1), 'a')", "[array([1.]), 'a']"),
        ("np.ma.array([1, 2], mask=[0, 1])", "array([ 1., nan])"),
        ("pd.array([1, None]).to_numpy(object)", "array([ 1., nan])"),
        ("pd.DataFrame({'g': ['a', None]})", "{'g': array(['a', None], dtype=object)}"),
        ("pd.Series(['a', 'b'], dtype='category')", "array(['a', 'b'], dtype='<U1')"),
    ],
)
def test_returns_can_be_passed_on(code, source, shown):
    assert words(pick(code, source, outer="show({})").value) == [shown]


def test_scipy_results(code):
    result = as_results(code("test(x)", 3, x=X).value)[""]
    expected = stats.ttest_1samp(X.data, 0, axis=1)
    np.testing.assert_allclose(result["p_value"], expected.pvalue)
    np.testing.assert_allclose(result["upper"], expected.confidence_interval().high)
    assert result["df"].tolist() == [4, 4, 4]
    stopped = "optimize.minimize(optimize.rosen, [5, 5], options={'maxiter': 1})"
    assert pick(code, stopped).faults.errors[0] == "pick did not converge"


def test_other_objects_can_only_be_passed_on(code):
    lines = {"model": "pick(i, 'Model(10)', 'Model(20)')"}
    used = code("use(model) + use(model)", 2, lines=lines, i=Batch.of([0, 1]))
    assert used.value.data.tolist() == [22, 42]
    with pytest.raises(InputError, match=r"\(Model\) cannot be recorded"):
        as_results(pick(code, "Model(1)").value)
    assert "cannot be pickled" in pick(code, "(i for i in [1])").faults.errors[0]


def test_warnings_are_recorded_every_time(code):
    code("silence()")
    both = "UserWarning: odd data\nRuntimeWarning: divide by zero encountered in log"
    assert code("warn(i)", 3, i=Batch([1, 0, 1])).faults.warnings.tolist() == [both, None, both]


NUMBERS = st.integers(-9, 9) | st.floats(-9, 9) | st.just(np.nan)
PARTS = {
    "number": NUMBERS,
    "flag": st.booleans(),
    "word": st.text("ab"),
    "vector": st.lists(NUMBERS, min_size=1),
    "words": st.lists(st.text("ab"), min_size=1),
    "object": st.just(b"opaque"),
}
GAPS = st.sampled_from([None, np.nan])
RECORDS = st.fixed_dictionaries({}, optional={key: part | GAPS for key, part in PARTS.items()})


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(RECORDS, min_size=2, max_size=4))
def test_a_return_is_passed_on_alike_alone_and_in_a_batch(records):
    def passed_on(returns):
        rows = np.arange(len(returns))
        value = assemble([plain(each, 0.95) for each in returns], rows, len(rows), Shape())
        return [pformat(row) for row in each_row(value, rows)]

    assert passed_on(records) == [passed_on([record])[0] for record in records]
