from concurrent.futures import ThreadPoolExecutor

import hydra
import pytest

from simstudy.core.bundled import BUNDLED_GROUPS
from simstudy.core.errors import InputError
from simstudy.study.catalog import group_names, yaml_files
from simstudy.study.model import Method
from simstudy.study.read import read_study

pytestmark = pytest.mark.filterwarnings("error", "ignore:The version_base")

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
    assert (study.seed, study.replicates, study.code.files["python"]) == (
        5,
        1000,
        (group / "own.py",),
    )


def test_a_study_builds_on_one_in_the_folder_above(write, tmp_path):
    write("common.yaml", "seed: 1")
    write("conf/size/small.yaml", "# @package _global_\nreplicates: 3")
    write("conf/size/large.yaml", "# @package _global_\nreplicates: 9")
    write("base.yaml", "defaults: [common, {size: small}]\nmethods: {a: 1}\npython: own.py")
    write("own.py", "")
    write("below/common.yaml", "seed: 2")
    study = read_study(write("below/mine.yaml", "defaults: [../base]"))
    assert (study.seed, study.replicates, study.code.files["python"]) == (
        1,
        3,
        (tmp_path / "own.py",),
    )


def test_a_glob_sweeps_over_a_groups_options(write, cli, tmp_path):
    for seed, option in enumerate("abc"):
        write(f"conf/design/{option}.yaml", f"# @package _global_\nseed: {seed}")
    write("mine.yaml", "defaults: [{design: a}]\nreplicates: 2\nmethods: {m: 1}")
    assert "Add -m" in cli("run", "mine.yaml", "design=glob(*)").output
    assert "a, b, c" in cli("run", "mine.yaml", "-m", "design=glob(z*)").output
    assert cli("run", "mine.yaml", "-m", "design=glob(*,exclude=a)").exit_code == 0
    assert sorted(read_study(file).seed for file in tmp_path.glob("outputs/*/*/study.yaml")) == [
        1,
        2,
    ]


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
        ("defaults: [../absent]", "no study file ../absent"),
        ("defaults: [base]\nseed: ???", "give it a value"),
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
