import subprocess
import sys

import numpy as np
import pytest

from simstudy.core.errors import InputError, Problems
from simstudy.core.result import RESULT_FIELDS
from simstudy.study.catalog import find_study, list_studies
from simstudy.study.model import Method
from simstudy.study.read import read_study
from simstudy.study.schema import json_schema
from simstudy.study.yaml_text import dump_study
from tests import manual

MANUAL = manual.text("study-file")


def read(**keys):
    return read_study({"methods": {"m": "1"}, **keys})


def test_the_manuals_examples_read_back_from_their_dump(tmp_path):
    base, cases, derived = manual.blocks("study-file", "yaml")
    (tmp_path / "two_tests.yaml").write_text(base + cases)
    (tmp_path / "more.yml").write_text(derived)
    study = read_study(tmp_path / "more.yml", ["seed=2"])
    assert (study.name, study.replicates, len(study.scenarios)) == ("more", 10000, 18)
    assert study.methods["ratio"] == Method("var(x) / var(y)", "1", 'noise == "normal"')
    (tmp_path / "study.yaml").write_text(dump_study(study.config))
    again = read_study(tmp_path / "study.yaml")
    assert "defaults" not in study.config
    assert (again.name, again.config, again.methods) == ("more", study.config, study.methods)
    assert np.array_equal(again.scenarios.codes, study.scenarios.codes)


def test_the_schema_and_the_manual_describe_every_key():
    for key, entry in json_schema()["properties"].items():
        assert entry["description"]
        assert f"| `{key}` |" in MANUAL


def test_defaults():
    study = read()
    assert (study.name, study.seed, study.replicates, study.baseline) == ("study", 0, 1000, "m")
    assert study.scenarios.codes.shape == (1, 0)
    assert read(keep="all").keep == RESULT_FIELDS
    assert read(replicates=1e4, exact="yes").replicates == 10000


def test_values_become_expressions():
    study = read(
        parameters={"a": np.float64(0.5), "b": True, "c": np.eye(2, dtype=int), "d": ("a", 1)},
        truth={"x": 1},
        methods={"m": {"estimate": "a", "se": 1}},
    )
    assert study.parameters == {"a": "0.5", "b": "True", "c": "[[1, 0], [0, 1]]", "d": "[a, 1]"}
    assert study.truth == {"x": "1"}
    assert study.methods["m"] == Method("{'estimate': a, 'se': 1}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"replicate": 5}, "Did you mean 'replicates'"),
        ({"replicates": 2.5}, "whole number, not 2.5"),
        ({"replicates": True}, "replicates: expected a number"),
        ({"seed": -1}, "seed: it must be greater"),
        ({"confidence": 95}, "less than 1"),
        ({"name": "../x"}, "folder"),
        ({"methods": None}, "at least one method"),
        ({"methods": ["mean(x)"]}, "^methods: expected a mapping"),
        ({"methods": {"m": {"value": 1, "truht": 1}}}, "Did you mean 'truth'"),
        ({"methods": {"m": {"where": "n > 1"}}}, "under `value`"),
        ({"grid": {"model": [len]}}, "Give each level a label"),
        ({"grid": {"lambda": [1]}}, "'lam'"),
        ({"grid": {"method": [1]}}, "'variant'"),
        ({"data": {"sample.size": 1}}, "'sample_size'"),
        ({"grid": {"n": 1}, "data": {"n": 1}}, "already defined in grid"),
        ({"parameters": {"confidence": 0.9}}, "is a setting"),
        ({"grid": {"significance": [0.1]}, "significance": 0.05}, "both a key and a factor"),
        ({"grid": {"confidence": [90]}}, "between 0 and 1"),
        ({"grid": {"shift": 1}, "share_draws": "shfit"}, "Did you mean 'shift'"),
        ({"baseline": "other"}, "unknown method"),
        ({"keep": ["pvalue"]}, "Did you mean 'p_value'"),
        ({"python": "absent.py"}, "no file"),
        ({"datasets": {"d": "absent.csv"}}, "datasets.d: there is no file"),
        ({"reference": {"source": "A book"}}, "reference.file: this key is required"),
        ({"description": "${oc.env:HOME}"}, "resolvers"),
        ({"seed": "${sed}"}, "Did you mean 'seed'"),
        ({"seed": "${seed}"}, "refers to itself"),
        (
            {"data": {"a0": "x"} | {f"a{i + 1}": f"${{data.a{i}}}" * 9 for i in range(12)}},
            "past the limit",
        ),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        read(**keys)


def test_reading_goes_on_after_mistakes():
    problems = Problems()
    config = {"sed": 1, "replicates": 0, "grid": {"n": []}, "data": {"x": None, "y": 1}}
    study = read_study(config | {"methods": {"m": "x"}}, ["oops"], problems)
    assert {p.key for p in problems.found} == {"", "sed", "replicates", "grid.n", "data.x"}
    assert study.data == {"x": "nan", "y": "1"}
    assert [factor.name for factor in study.scenarios.factors] == ["n"]


def test_interpolation_sees_overrides():
    config = {"parameters": {"k": 1}, "seed": "${parameters.k}", "methods": {"m": "2 * ${seed}"}}
    study = read_study(config, ["parameters.k=7"])
    assert (study.seed, study.methods["m"].value) == (7, "2 * 7")


def test_studies_are_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "studies").mkdir()
    (tmp_path / "studies" / "mine.yml").write_text("description: My own")
    assert find_study("mine") == tmp_path / "studies" / "mine.yml"
    assert (list_studies()[0].name, list_studies()[0].description) == ("mine", "My own")
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        find_study("mien")


def test_a_plain_study_does_not_import_hydra():
    code = (
        "import sys; from simstudy.study.read import read_study;"
        "read_study({'methods': {'m': 1}}, ['seed=1']);"
        "assert not {'hydra', 'omegaconf', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
