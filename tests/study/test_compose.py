from concurrent.futures import ThreadPoolExecutor

import hydra
import pytest

from simstudy.core.bundled import BUNDLED_GROUPS
from simstudy.core.errors import InputError
from simstudy.study.catalog import group_names, yaml_files
from simstudy.study.model import Method
from simstudy.study.read import read_study

pytestmark = pytest.mark.filterwarnings("error")

BASE = """
name: first
defaults:
  - settings: publication
grid:
  n: [010, 1e2]
  noise: {null: 0, on: 1}
methods:
  a: mean(x)
  b: median(x)
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, *overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return read_study(tmp_path / "mine.yaml", overrides)

    (tmp_path / "base.yml").write_text(BASE)
    return write_and_read


def test_a_study_builds_on_its_sibling(read):
    study = read("defaults: [base]\nmethods:\n  a: null\n  b: {truth: 1}\n  c: sd(x)")
    assert (study.name, study.replicates) == ("mine", 10000)
    assert [factor.levels for factor in study.scenarios.factors] == [(10, 100), ("null", "on")]
    assert study.methods == {"b": Method("median(x)", "1"), "c": Method("sd(x)")}


def test_lists_and_mappings_replace_each_other(read):
    study = read("defaults: [base]\ngrid: {n: {few: 3}, noise: [1]}")
    assert study.scenarios.levels(0) == {"n": "few", "noise": 1}


def test_choosing_options(read):
    assert read("defaults: [base]", "settings=quick").replicates == 200
    assert read("defaults: [base]", "~settings").replicates == 1000
    assert read("defaults: [base]\nreplicates: 7").replicates == 7
    assert read("defaults: [base]\nreplicates: 7", "settings=quick").replicates == 200
    assert read("defaults: [base]", "replicates=3", "settings=quick").replicates == 3
    assert read("defaults: [base, {override settings: quick}]").replicates == 200
    assert read("replicates: 7\nmethods: {a: 1}", "settings=quick").replicates == 200
    study = read("defaults: [{distributions@grid.errors: skewed}]", "methods=location")
    assert study.scenarios.factors[0].name == "errors"
    assert list(study.methods) == ["mean", "median", "trimmed"]


def test_own_groups_come_first_and_keep_their_paths(read, tmp_path):
    group = tmp_path / "conf" / "settings"
    group.mkdir(parents=True)
    (group / "own.py").touch()
    (group / "publication.yaml").write_text("# @package _global_\nseed: 5\npython: own.py")
    study = read("defaults: [base]")
    assert (study.seed, study.replicates, study.python) == (5, 1000, (group / "own.py",))


def test_every_bundled_option_reads(read, tmp_path):
    bare = read("methods: {a: 1}").config
    for group in group_names(tmp_path):
        for option in yaml_files([BUNDLED_GROUPS / group]):
            assert read("methods: {a: 1}", f"{group}={option}").config != bare


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: [bsae]", "Did you mean 'base'"),
        ("defaults: [{settings: quik}]", "Did you mean 'quick'"),
        ("defaults: [{setings: quick}]", "Did you mean 'settings'"),
        ("defaults: [{backend: dask}]", "unknown group"),
        ("defaults: [mine]", "builds on itself"),
        ("defaults: [1]", "defaults"),
        ("defaults: [{settings: '${oc.env:HOME}'}]", "not allowed"),
        ("defaults: [base]\nmethods: {c: null}", "nothing inherited"),
    ],
)
def test_mistakes(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_threads_inside_a_hydra_app(tmp_path):
    def replicates(option):
        return read_study({"methods": {"a": 1}}, [f"settings={option}"]).replicates

    (tmp_path / "app.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(replicates, ["quick", "publication"] * 8)) == [200, 10000] * 8
        assert hydra.compose("app").answer == 42
