import hashlib

import numpy as np
import pandas as pd
import pytest

from simstudy.engine import pace
from simstudy.study import design

STUDY = {
    "seed": 5,
    "replicates": 60,
    "grid": {"n": [8, 12], "mu": [0, 0.5, 1], "noise": {"normal": "normal()", "heavy": "t(df=3)"}},
    "data": {"x": "mu + draw(noise, n)", "y": "draw(normal(mean=mu), n)"},
    "truth": "mu",
    "methods": {
        "t": "t_test(x, y)",
        "positive": "mean(x[x > 0] ** mu)",
        "noisy": "mean(x) + draw(uniform())",
    },
}
KEYS = ["n", "mu", "noise", "method", "replicate"]


def assert_contains(larger, smaller, keys=KEYS):
    inner = smaller.replicates().set_index(keys)
    outer = larger.replicates().set_index(keys).loc[inner.index, inner.columns]
    pd.testing.assert_frame_equal(outer, inner, check_exact=True)


@pytest.fixture
def base(run_study):
    return run_study(STUDY)


@pytest.mark.parametrize(
    "override",
    [
        "replicates=90",
        "+methods.other=median(x) + draw(normal())",
        "grid.n=5,8,12",
        "grid.mu=1,0.25,0.5,0",
        "+grid.noise.skewed=lognormal()",
        "+data.step=x - y",
    ],
)
def test_an_addition_changes_no_existing_number(base, run_study, override):
    assert_contains(run_study(STUDY, override), base)


def test_a_scenario_is_the_same_alone(base, run_study):
    assert_contains(base, run_study(STUDY, "grid.mu=[1.0]", "grid.n=[12]", "grid.mu=0.5,1.0"))


def test_order_is_immaterial(base, run_study):
    turned = {key: dict(reversed(STUDY[key].items())) for key in ("grid", "data", "methods")}
    assert_contains(run_study(STUDY | turned), base)


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("values", [1, 300])
def test_jobs_and_batches_change_no_bit(base, run_study, monkeypatch, jobs, values):
    monkeypatch.setattr(pace, "VALUES_IN_BATCH", values)
    other = run_study(STUDY, jobs=jobs)
    pd.testing.assert_frame_equal(other.replicates(), base.replicates(), check_exact=True)
    pd.testing.assert_frame_equal(other.summary, base.summary, check_exact=True)


def test_packing_scenarios_changes_no_bit(base, run_study, monkeypatch):
    monkeypatch.setattr(design, "can_pack", lambda *_: False)
    pd.testing.assert_frame_equal(
        run_study(STUDY).replicates(), base.replicates(), check_exact=True
    )


def first_values(run, factor):
    frame = run.replicates()
    return frame[frame.method == "first"].pivot(
        index="replicate", columns=factor, values="estimate"
    )


def test_a_factor_that_only_methods_use_leaves_the_data_alone(run_study):
    study = {
        "grid": {"trim": [0.1, 0.2]},
        "data": {"x": "draw(normal(), 10)"},
        "methods": {"first": "x[0]", "trimmed": "trimmed_mean(x, trim)"},
    }
    values = first_values(run_study(study), "trim")
    assert (values[0.1] == values[0.2]).all()


def test_draws_are_shared_only_when_asked(run_study):
    study = {
        "grid": {"mu": [0, 1]},
        "data": {"x": "mu + draw(normal(), 3)"},
        "methods": {"first": "x[0] - mu"},
    }
    apart = first_values(run_study(study), "mu")
    shared = first_values(run_study(study | {"share_draws": ["mu"]}), "mu")
    assert abs(apart[0].corr(apart[1])) < 4 / np.sqrt(1000)
    np.testing.assert_allclose(shared[0], shared[1], atol=1e-15)


def test_calls_lines_and_seeds_have_their_own_streams(run_study):
    study = {
        "replicates": 1,
        "data": {"a": "[draw(uniform()), draw(uniform())]", "b": "draw(uniform())"},
        "methods": {"a0": "a[0]", "a1": "a[1]", "b": "b", "own": "draw(uniform())"},
    }
    values = [run_study(study, f"seed={seed}").replicates().estimate for seed in (0, 1)]
    assert pd.concat(values).is_unique


def test_a_drawn_parameter_is_fixed_within_a_scenario(run_study):
    study = {"parameters": {"z": "draw(normal(), 5)"}, "methods": {"m": "mean(z)"}}
    assert run_study(study).replicates().estimate.nunique() == 1


def test_plain_numpy_regenerates_a_replicate_as_the_manual_says(run_study):
    study = {
        "seed": 7,
        "grid": {"n": [4]},
        "data": {"x": "draw(normal(), n)"},
        "methods": {"last": "x[-1]"},
    }
    address = b"simstudy stream 1\nseed=7\nn=4\ndata.x\ndraw 0"
    key = np.frombuffer(hashlib.blake2b(address, digest_size=16).digest(), "<u8")
    bits = np.random.SFC64()
    words = np.random.Philox(key=key, counter=123).random_raw(4)
    bits.state = bits.state | {"state": {"state": words}}
    expected = np.random.Generator(bits).standard_normal(4)[-1]
    assert run_study(study).replicates().estimate[123] == expected
