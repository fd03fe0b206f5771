import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.library.resampling import intervals
from simstudy.library.resampling.blocks import Evaluation, Statistic
from simstudy.library.resampling.bootstrap import Bootstrap
from simstudy.library.resampling.samples import STRATA, Samples
from simstudy.streams.address import Streams

FROM_R = json.loads(Path(__file__).with_name("intervals.json").read_text())
INTERVALS = get_args(intervals.Interval)


def replay(case, interval, null=0.0, confidence=None, alternative="two-sided"):
    """Bootstrap a statistic that gives the listed values, whatever its data."""
    size = len(case["strata"])

    def evaluate(data, block):
        fields = {"estimate": case["left_out"]}
        if data["x"].shape[0] == size:
            fields = {"estimate": case["resampled"], "se": np.sqrt(case["variances"])}
        part = slice(block.first, block.first + block.count)
        return Evaluation(lambda name: [fields[name][part]], Faults(block.size), lambda: 1, None)

    data = {"x": Batch.shared(np.arange(size)), STRATA: Batch.shared(case["strata"])}
    found = Bootstrap(
        Statistic(evaluate, 1, 1, size),
        Samples(data, (tuple(data),)),
        Streams(np.ones((1, 2), np.uint64), np.zeros((1, 4), np.uint64)),
        np.array([[case["estimate"]]]),
        np.sqrt([[case["variance"]]]),
        np.array([null]),
        len(case["resampled"]),
        interval,
        100,
        confidence or case["confidence"],
        alternative,
    )
    with np.errstate(all="ignore"):
        summaries = found.run(np.arange(1), False)
    return {name: values.item() for name, values in summaries.fields.items()}, summaries.faults


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("name", FROM_R)
def test_limits_are_those_of_boot_ci(name, interval):
    case = FROM_R[name]
    found, _ = replay(case, interval)
    if not (name == "ties" and interval in ("bc", "bca")):  # there R's limits are not symmetric
        limits = [found["lower"], found["upper"]]
        assert limits == pytest.approx(case["limits"][interval], rel=1e-11)
    assert found["se"] == pytest.approx(np.std(case["resampled"], ddof=1), rel=1e-12)
    assert found["bias"] == pytest.approx(np.mean(case["resampled"]) - case["estimate"])


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize(("alternative", "limit"), [("two-sided", "lower"), ("less", "upper")])
def test_the_p_value_at_a_limit_is_its_level(interval, alternative, limit):
    case = FROM_R["interpolated"]
    null = replay(case, interval, 0, 0.77, alternative)[0][limit]
    assert replay(case, interval, null, 0.77, alternative)[0]["p_value"] == pytest.approx(0.23)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(list(FROM_R)),
    st.sampled_from(INTERVALS),
    st.sampled_from(["two-sided", "less", "greater"]),
    st.integers(-24, 48),
    st.sampled_from([0.513, 0.807, 0.953]),
)
def test_the_test_rejects_just_what_the_interval_leaves_out(name, interval, side, null, level):
    null = round(null / 12, 6)  # some are tied with resampled values
    found, _ = replay(FROM_R[name], interval, null, level, side)
    inside = found["lower"] - 1e-12 <= null <= found["upper"] + 1e-12
    assert (found["p_value"] > 1 - level) == inside


@pytest.mark.parametrize("interval", INTERVALS)
def test_a_null_inside_every_interval_has_a_p_value_near_one(interval):
    case = FROM_R["whole_ranks"]
    narrow, _ = replay(case, interval, confidence=0.001)
    found, _ = replay(case, interval, (narrow["lower"] + narrow["upper"]) / 2)
    assert 0.998 < found["p_value"] <= 1


def test_a_null_beyond_all_resamples_has_the_least_p_value_that_they_can_show():
    assert replay(FROM_R["whole_ranks"], "bca", 100)[0]["p_value"] == pytest.approx(2 / 200)


def test_an_adjusted_level_past_the_resamples_gives_the_extreme_one_and_a_warning():
    case = FROM_R["whole_ranks"]
    found, faults = replay(case, "bca", confidence=0.99)
    assert found["upper"] == max(case["resampled"])
    assert faults.warnings[0] == intervals.EXTREME_LIMIT
