import json
from math import inf

import pytest


def test_a_list_level_is_stored_as_the_text_that_picks_it(run_study):
    study = {"replicates": 2, "grid": {"k": [["é,a", "b"], ["c", "d"]]}, "methods": {"m": 1}}
    run = run_study(study)
    assert run.replicates()["k"][0] == '["é,a", "b"]'


def test_the_record_is_strict_json_with_an_infinite_level(run_study):
    study = {"replicates": 2, "grid": {"k": [-inf, 1, inf]}, "methods": {"m": 1}}
    run = run_study(study | {"description": 'To "Infinity'})
    record = json.loads((run.folder / "run.json").read_text(), parse_constant=pytest.fail)
    assert record["layout"]["factors"][0]["levels"] == [-inf, 1, inf]
    assert record["description"] == 'To "Infinity'
