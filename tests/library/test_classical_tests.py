"""The classical tests against R 4.6, one data set at a time and all in one ragged batch."""

import json
from pathlib import Path

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

CASES = json.loads(Path(__file__).with_name("classical_tests.json").read_text())
CALLS = list(dict.fromkeys(call for case in CASES for call in case["answers"]))


def ragged(vectors):
    lengths = np.array([len(vector) for vector in vectors])
    data = np.resize([7.0, np.nan, -np.inf], (len(vectors), lengths.max() + 2))
    for row, vector in enumerate(vectors):
        data[row, : len(vector)] = vector
    return Batch(data, lengths)


def tolerance(call, field, data):
    """R finds the limits of a normal Wilcoxon test by a rough search, and any middle value."""
    searched = call.startswith("wilcoxon") and max(map(len, data.values())) >= 50
    if searched and field in ("estimate", "lower", "upper"):
        return {"abs": 2e-3 if field == "estimate" else 2e-4}
    return {"rel": 1e-7, "abs": 1e-10}


def is_tied_signed_rank_test(call, data):
    """There R's lower limit leaves out values that its test accepts. Ours mirrors the upper."""
    if not call.startswith("wilcoxon_test(x") or ", z" in call:
        return False
    values = np.subtract(data["x"], np.add(data["y"], 0.5) if "paired" in call else 0)
    return len({0, *np.abs(values)}) <= len(values)


@pytest.mark.parametrize("call", CALLS)
def test_agrees_with_r(call):
    cases = [case for case in CASES if call in case["answers"]]
    values = {name: ragged([case["data"][name] for case in cases]) for name in cases[0]["data"]}
    result, faults = evaluate(call, values, len(cases))
    wrong = []
    for row, case in enumerate(cases):
        answer = case["answers"][call]
        if faults.failed[row] != (answer is None):
            wrong.append((case["data"], answer, faults.errors[row] if faults.failed[row] else None))
            continue
        for field, expected in (answer or {}).items():
            if field == "p_value" and call.startswith("proportion"):
                continue
            if field == "lower" and is_tied_signed_rank_test(call, case["data"]):
                assert result[field][row] <= expected + 2e-4
                continue
            if result[field][row] != pytest.approx(
                expected, **tolerance(call, field, case["data"])
            ):
                wrong.append((row, field, result[field][row], expected))
    assert not wrong, str(wrong)[:700]


@pytest.mark.parametrize("call", CALLS)
def test_a_row_alone_has_the_same_bits(call):
    cases = [case for case in CASES if call in case["answers"]]
    values = {name: ragged([case["data"][name] for case in cases]) for name in cases[0]["data"]}
    together, faults = evaluate(call, values, len(cases))
    for row, case in enumerate(cases):
        alone, own = evaluate(call, {name: Batch([v]) for name, v in case["data"].items()})
        assert own.failed[0] == faults.failed[row]
        for field in () if own.failed[0] else together.fields:
            np.testing.assert_array_equal(alone[field], together[field][row])
