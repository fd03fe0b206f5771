"""The examples of the pages on survival and prediction show what they say."""

import numpy as np
import pytest
import yaml

from tests.test_docs import blocks


@pytest.fixture
def example(run_study):
    def run(page, number, replicates):
        study = yaml.safe_load(blocks(f"docs/{page}.md", "yaml")[number])
        return run_study(study | {"replicates": replicates}).summary

    return run


def cell(summary, query):
    ((value, mcse),) = summary.query(query)[["value", "mcse"]].to_numpy()
    return value, 3.5 * mcse


def test_the_trial_holds_its_size_and_late_weights_gain_power(example):
    summary = example("survival", 0, 2000).query("measure == 'rate'")
    size, margin = cell(summary, "hazard_ratio == 1 and method == 'sequential'")
    assert abs(size - 0.025) < margin
    power = summary.query("hazard_ratio < 1").set_index("method").value
    assert 0.5 < power["sequential"] < power["late weights"]


@pytest.mark.parametrize(
    ("page", "number", "right", "wrong"),
    [
        ("survival", 1, "incidence", "naive"),
        ("survival", 2, "delayed entry", "ignoring entry"),
        ("prediction", 1, "firth", "plain"),
        ("prediction", 2, "whole", "selected"),
    ],
)
def test_one_method_is_less_biased(example, page, number, right, wrong):
    bias = example(page, number, 2000).query("measure == 'bias'").set_index("method").value.abs()
    assert bias[right] < bias[wrong]


def test_shrinkage_raises_the_calibration_slope(example):
    table = example("prediction", 0, 40).pivot(index="method", columns="target", values="value")
    assert table.slope["plain"] < table.slope["firth"] < table.slope["ridge"]
    assert np.all((table.c > 0.65) & (table.brier < 0.2))
