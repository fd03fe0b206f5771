"""The examples of the pages on survival and prediction show what they say."""

import numpy as np
import pytest

from tests import manual


@pytest.fixture
def example(run_study):
    def run(place, replicates):
        (study,) = manual.studies(place)
        return run_study(study | {"replicates": replicates}).summary

    return run


def cell(summary, query):
    ((value, mcse),) = summary.query(query)[["value", "mcse"]].to_numpy()
    return value, 3.5 * mcse


def test_the_trial_holds_its_size_and_late_weights_gain_power(example):
    summary = example("survival#looks-at-numbers-of-deaths", 2000).query("measure == 'rate'")
    size, margin = cell(summary, "hazard_ratio == 1 and method == 'sequential'")
    assert abs(size - 0.025) < margin
    power = summary.query("hazard_ratio < 1").set_index("method").value
    assert 0.5 < power["sequential"] < power["late weights"]


@pytest.mark.parametrize(
    ("place", "right", "wrong"),
    [
        ("survival#curves", "incidence", "naive"),
        ("survival#regression", "delayed entry", "ignoring entry"),
        ("prediction#firths-correction-and-profile-intervals", "firth", "plain"),
        ("prediction#stepwise-selection", "whole", "selected"),
    ],
)
def test_one_method_is_less_biased(example, place, right, wrong):
    bias = example(place, 2000).query("measure == 'bias'").set_index("method").value.abs()
    assert bias[right] < bias[wrong]


def test_shrinkage_raises_the_calibration_slope(example):
    table = example("prediction#calibration-slope-and-brier-score", 40).pivot(
        index="method", columns="target", values="value"
    )
    assert table.slope["plain"] < table.slope["firth"] < table.slope["ridge"]
    assert np.all((table.c > 0.65) & (table.brier < 0.2))
