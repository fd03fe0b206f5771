import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from simstudy.study.plain_value import plain_value

NAN = np.nan
VALUES = {
    "x": Batch.shared([3.0, -1.0, 4.0, NAN]),
    "g": Batch.shared(["a", "b", "a", "b"]),
    "m": Batch.shared([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]),
    "Life Exp": Batch.shared(70.5),
}
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def value(text):
    outcome = evaluate(text, VALUES)
    assert outcome.faults.errors is None
    return plain_value(outcome.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 ** 2", 19),
        ("-2 ** 2", -4),
        ("7 // 2 + 7 % 2", 4),
        ("-7 % 3", 2),
        ("1 < 2 <= 2", True),
        ("True or nan", True),
        ("False and nan", False),
        ("True and nan", NAN),
        ("not nan > 0", NAN),
        ("nan == nan", NAN),
        ("x > 0", [1, 0, 1, NAN]),
        ("x[x > 0]", [3, 4, NAN]),
        ("x[g == 'a']", [3, 4]),
        ("x[g in ['b', 'c']]", [-1, NAN]),
        ("x[[2, 0, -3]]", [4, 3, -1]),
        ("1 if x > 0 else 2", [1, 2, 1, NAN]),
        ("m[:, 0]", [1, 3, 5]),
        ("m[1]", [3, 4]),
        ("m[m[:, 0] > 1, 1]", [4, 6]),
        ("m[-1, -1]", 6),
        ("m @ [1, -1]", [-1, -1, -1]),
        ("[1, 1, 1] @ m", [9, 12]),
        ("m.T @ m", [[35, 44], [44, 56]]),
        ("[[2, 0], [0, 3]] @ [1, 1]", [2, 3]),
        ("m - [1, 2]", [[0, 0], [2, 2], [4, 4]]),
        ("{'a': 1, 'b': 2}['b']", 2),
        ("[normal(1), normal(5)][1].mean", 5),
        ("`Life Exp` + 1", 71.5),
        ("per_group(sum, [1, 2, 3, 4], g)", [4, 6]),
        ("per_group(sum, [1, 2, 3, 4], [5, 5, 7, 7])", [3, 7]),
        ("per_group(sum, [1, 2, 3, 4], [5, 5, 5, 7])", [6, 4]),
        ("1 +\n 2", 3),
    ],
)
def test_values(text, expected):
    np.testing.assert_array_equal(value(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 ^ 3", "write **"),
        ("(x > 0) & (x < 1)", "write `and`"),
        ("9**9**9**9", "past the largest number"),
        ("meen(x)", "Did you mean 'mean'?"),
        ("t_test(x, equalvar=True)", "Did you mean 'equal_var'?"),
        ("t_test(x).pvalue", "Did you mean 'p_value'?"),
        ("t_test(x, alternative='two.sided')", "Did you mean 'two-sided'?"),
        ("t_test(x) + 1", "Pick a field"),
        ("mean()", "It is called as mean(x"),
        ("x + [1, 2]", "4 and 2 do not match"),
        ("x[4]", "not among 0 to 3"),
        ("x[0.5]", "not among 0 to 3"),
        ("x + draw(normal())", "without a size"),
        ("x + 2 * exp(draw(normal()))", "without a size"),
        ("g + 1", "needs numbers"),
        ("g == 1", "text and numbers"),
        ("TRUE", "Write True"),
        ("x.__class__", "has no field"),
        ("__import__('os')", "unknown function"),
        ("{v for v in x}", "not part of the expression language"),
        ("(lambda: 1)()", "not the name of a function"),
        ("(" * 500 + "1" + ")" * 500, "nested more than"),
        ("1" + "+1" * 5000, "nested more than"),
        ("1" * 200_000, "longer than"),
        ("draw(normal(), 1e12)", "past the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        value(text)


def test_a_name_is_free_though_a_function_has_it():
    lines = {"beta": "2", "mean": "beta(beta, 6).mean"}
    assert evaluate("mean([mean, 0.75])", lines=lines).value.data == 0.5


def test_a_cycle_is_named():
    with pytest.raises(InputError, match=r"a needs b needs a|b needs a needs b"):
        evaluate("a", lines={"a": "b + 1", "b": "a + 1"})


def test_a_replicate_is_spared_the_failure_of_the_branch_it_passes_by():
    x = Batch([[1.0, 1.0, 1.0], [1.0, 2.0, 4.0]])
    outcome = evaluate("t_test(x).estimate if var(x) > 0 else -1", {"x": x}, rows=2)
    assert outcome.faults.errors is None
    np.testing.assert_allclose(outcome.value.data, [-1, 7 / 3])


def test_a_test_can_be_chosen_by_the_data():
    lines = {"x": "draw(normal(), 9)"}
    chosen, first, second, side = (
        evaluate(text, rows=40, lines=lines).value.data
        for text in (
            "(t_test(x) if x[0] > 0 else sign_test(x)).p_value",
            "t_test(x).p_value",
            "sign_test(x).p_value",
            "x[0] > 0",
        )
    )
    np.testing.assert_array_equal(chosen, np.where(side, first, second))


def test_a_bad_drawn_argument_fails_only_its_replicate():
    outcome = evaluate("draw(normal(sd=s), 2)", {"s": Batch([1.0, -1.0, 2.0])}, rows=3)
    assert outcome.faults.failed.tolist() == [False, True, False]


bounds = st.none() | st.integers(-7, 7)
rows_of_numbers = st.lists(st.lists(st.integers(-9, 9), max_size=6), min_size=1, max_size=4)


@seeded
@given(rows_of_numbers, bounds, bounds, st.sampled_from([None, 1, 2, -1, -2]))
def test_slices_are_pythons_on_ragged_and_regular_rows(rows, start, stop, step):
    padded = [row + [99] * (6 - len(row)) for row in rows]
    text = f"x[{start}:{stop}:{step}]"
    for lists, lengths in ((rows, np.array([len(row) for row in rows])), (padded, None)):
        sliced = evaluate(text, {"x": Batch(padded, lengths)}, len(rows)).value
        found = [sliced.row(index).tolist() for index in range(len(rows))]
        assert found == [row[start:stop:step] for row in lists]


arithmetic = st.recursive(
    st.integers(-9, 9).map(str),
    lambda inner: st.tuples(inner, st.sampled_from(["+", "-", "*", "<", "=="]), inner).map(
        lambda parts: f"({' '.join(parts)})"
    ),
    max_leaves=10,
)


@seeded
@given(arithmetic)
def test_arithmetic_is_pythons(text):
    assert value(text) == eval(text)


tokens = st.sampled_from(
    [*"xgm()[]{},:.+-*@<`1", "'a'", " if ", " else ", " and ", "not ", "mean", "None", "==", "T"]
)


@settings(seeded, max_examples=1500)
@given(st.lists(tokens, max_size=7).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_a_message(text):
    try:
        rows, message = evaluate(text, VALUES).faults.rows, None
    except InputError as error:
        rows, message = None, str(error)
    assert rows == 1 or message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m.T @ m", lambda m: m.T @ m),
        ("sum(m[:, m[0] > 0])", lambda m: m[:, m[0] > 0].sum()),
        ("sum(m.T * m[:, 0]) + 0 * draw(normal())", lambda m: (m.T * m[:, 0]).sum()),
    ],
)
def test_matrices_of_varying_size(text, expected):
    lines = {"m": "draw(multivariate_normal(0, exchangeable(3, 0)), draw(integers(2, 5)))"}
    matrices, found = (evaluate(t, rows=12, lines=lines).value for t in ("m", text))
    for row in range(12):
        np.testing.assert_allclose(found.row(row), expected(matrices.row(row)), atol=1e-12)
