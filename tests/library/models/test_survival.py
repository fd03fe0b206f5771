import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import failure, numbers, on

CASES = json.loads(Path(__file__).with_name("survival.json").read_text())


def summary(value, row=0):
    if isinstance(value, Batch):
        return value.row(row)
    if isinstance(value, Result):
        return [value[name][row] for name in ("estimate", "se", "lower", "upper")]
    parts = [value.field(name).row(row).ravel() for name in ("coef", "vcov", "loglik", "residuals")]
    return np.concatenate([*parts[:3], parts[3][:4]])


@pytest.mark.parametrize("call", CASES[0]["answers"])
def test_it_agrees_with_r_alone_and_in_a_ragged_batch(call):
    sizes = np.array([len(case["data"]["x"]) for case in CASES])
    batch = {
        name: Batch([np.resize(case["data"][name], sizes.max()) for case in CASES], sizes)
        for name in CASES[0]["data"]
    }
    batch["at"] = Batch([case["data"]["at"] for case in CASES])
    together = evaluate(call, batch, len(CASES)).value
    for row, case in enumerate(CASES):
        expected, found = np.ravel(case["answers"][call]), summary(on(call, **case["data"]))
        assert_allclose(np.ravel(found)[: len(expected)], expected, rtol=1e-6, atol=1e-8)
        assert_array_equal(summary(together, row), found)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("kaplan_meier([1, 2, 3], [0, 0, 0], at=3)", [1, 0, 1, 1]),
        ("kaplan_meier([1, 2, 3], at=0.5)", [1, 0, 1, 1]),
        ("kaplan_meier([1, 2, 3], [0, 1, 1], at=9)", [0, 0, 0, 0]),
        ("kaplan_meier([0.1 + 0.2, 2], at=0.3).estimate", 0.5),
        ("cumulative_incidence([1, 2, 3], [2, 2, 0], at=3)", [0, 0, 0, 0]),
        ("cumulative_incidence([1, 2, 3], [1, 1, 1], at=4, interval='log-log')", [1, 0, 1, 1]),
        ("rmst([1, 3, 2, 8], ['b', 'b', 'a', 'a'], until=20).estimate", 2 - 5),
        ("rmst([1, 3, 2, 8], [0, 0, 1, 1]).until", 3),
    ],
)
def test_edges(call, expected):
    assert_allclose(summary(on(call)), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("kaplan_meier([1, 3, 3], [1, 1, 0], at=4)", "follow-up ends"),
        ("kaplan_meier([nan, nan], at=4)", "no complete observations"),
        ("rmst([1, 3, 2, 8], [0, 0, 1, 1], [1, 0, 1, 1], until=5)", "follow-up ends"),
        ("rmst([1, 3, 2, 8], [0, 0, 1, 1], [0, 0, 0, 0])", "no events"),
        ("rmst([1, 3, 2, 8], [0, 0, 1, 2])", "exactly two groups"),
        ("rmst([1, 3], [1, 1])", "exactly two groups"),
        ("logrank_test([1, 3, 2], [0, 0, 1], [1, 0, 0], gamma=1)", "events that have weight"),
        ("cox('t ~ x', entry=t - 0.5)", "do not vary within the risk sets"),
        ("cox('t ~ x', x == 1, entry=t - 2.5)", "monotone"),
        ("cox('t ~ x', cluster=0 * x)", "fewer than two clusters"),
        ("cox('t ~ x', x == 1, weights=1 - x)", "no events"),
        ("cox('t ~ x', entry=t)", "later than its entry"),
        ("cumulative_incidence(t, x - 1, at=1)", "cause must be"),
        ("logrank_test(t, t % 3, alternative='less')", "exactly two groups"),
    ],
)
def test_failures(call, message):
    assert message in failure(call, t=np.arange(1.0, 7), x=[0, 1, 1, 0, 1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            "lr_test(cox('t ~ x', weights=t), cox('t ~ x + I(t % 3)', weights=t))",
            "no likelihood",
        ),
        ("boundaries([2, 1])", "must not fall"),
        ("boundaries([0.25, 0.5])", "total=1"),
        ("boundaries([1, 2], 0.975)", "below 0.5"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        on(call, t=np.arange(1.0, 7), x=[0, 1, 1, 0, 1, 0])


def test_splitting_follow_up_or_scaling_weights_changes_no_cox_fit():
    data = {name: np.array(values) for name, values in CASES[1]["data"].items()}
    whole = on("cox('time ~ x', d, weights=w)['x']", **data)
    time, twice = data["time"], {name: np.tile(data[name], 2) for name in ("x", "w")}
    pieces = {"start": np.r_[0 * time, time / 2], "stop": np.r_[time / 2, time]}
    pieces |= {"d": np.r_[0 * time, data["d"]], "id": np.tile(np.arange(len(time)), 2)}
    for scale in (1e-15, 1e9):
        call = f"cox('stop ~ x', d, entry=start, weights={scale} * w, cluster=id)['x']"
        assert_allclose(summary(on(call, **twice, **pieces)), summary(whole), rtol=1e-6)


@pytest.mark.parametrize("information", [[1, 2, 3], [30, 31, 100], [5, 99.9, 100]])
def test_boundaries_are_crossed_as_often_as_alpha_is_spent(information):
    t = np.array(information) / information[-1]
    bounds = numbers(on("boundaries(i, 0.05, 'pocock')", i=information))
    correlation = np.sqrt(np.minimum.outer(t, t) / np.maximum.outer(t, t))
    for looks in (1, 2, 3):
        law = stats.multivariate_normal(cov=correlation[:looks, :looks], seed=0, abseps=1e-6)
        spent = 0.05 * np.log1p((np.e - 1) * t[looks - 1])
        assert_allclose(1 - law.cdf(bounds[:looks]), spent, atol=1e-5)


def test_boundaries_at_the_edges():
    published = [4.8769, 3.3570, 2.6803, 2.2898, 2.0310]
    assert_allclose(numbers(on("boundaries([1, 2, 3, 4, 5])")), published, atol=1e-4)
    assert_allclose(numbers(on("boundaries([0.2, 0.4], total=1)")), published[:2], atol=1e-4)
    assert_allclose(numbers(on("boundaries([7, 7])")), [1.959964, np.inf], atol=1e-6)
    early = stats.norm.isf(2 * stats.norm.sf(stats.norm.isf(0.0125) / np.sqrt([0.01, 0.02])))
    found = numbers(on("boundaries([0.001, 1, 2, 100])"))
    assert_allclose(found, [np.inf, *early, 1.959964], atol=1e-6)


def test_two_groups_are_in_the_order_of_their_levels_as_in_cox():
    arm = Batch([np.repeat([0, 1], 6)], kind=Kind.TEXT, levels=("placebo", "active"))
    values = {"arm": arm, "time": Batch.shared([1.0, 2, 3, 4, 6, 8, 5, 7, 9, 10, 11, 12])}
    texts = (
        'cox("time ~ arm")["arm"].estimate',
        "logrank_test(time, arm).z",
        "-rmst(time, arm).estimate",
    )
    assert all(evaluate(text, values).value.data < 0 for text in texts)
