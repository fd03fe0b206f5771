"""Measures that the user's code defines."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import simstudy
from simstudy import InputError

CODE = '''
import numpy as np
import simstudy

@simstudy.measure
def own_bias(estimate, truth, scale=1):
    """The bias once more."""
    return scale * np.mean(estimate - truth)

@simstudy.measure
def broken(estimate):
    return estimate.nothing

@simstudy.measure
def several(estimate):
    return estimate[:2]
'''
STUDY = """
replicates: 300
python: mine.py
grid: {n: [5, 20]}
data: {x: "draw(exponential(), n)"}
truth: 1
methods:
  all: t_test(x)
  most: t_test(x[1:] if x[0] < 2 else x[:1])
measures: [own_bias, bias, "own_bias(given=se < 0.3)", "bias(given=se < 0.3)"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("own")
    (path / "mine.py").write_text(CODE)
    (path / "own.yaml").write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def run(folder):
    return simstudy.run(folder / "own.yaml", out=folder / "outputs", jobs=1)


def test_it_agrees_with_the_built_in_measure(run):
    own, built_in = run.summary[::2], run.summary[1::2]
    assert_allclose(own.value, built_in.value, atol=1e-14)
    assert_allclose(own.mcse, built_in.mcse, rtol=0.2)  # four times the bootstrap's own error
    assert list(own.used) == list(built_in.used)
    assert own.failed.any()
    assert simstudy.verify(run).passed


def test_a_stored_run_needs_no_code(run, tmp_path):
    shutil.copytree(run.folder, copy := tmp_path / run.id, ignore=shutil.ignore_patterns("*.py"))
    stored = simstudy.load(copy)
    mixed = simstudy.summary(stored, ["own_bias", "median"])
    assert list(mixed.mcse[::2]) == list(run.summary.mcse[::4])
    assert stored.plot(measure="own_bias").axes
    assert "The bias once more" in stored.report().read_text("utf-8")
    paired = simstudy.compare(stored, methods=("all", "most")).table.set_index(["measure", "n"])
    assert_allclose(paired.mcse["own_bias"].sort_index(), paired.mcse["bias"].sort_index(), 0.2)
    stored.summary[["n", "method", "measure", "value"]].to_csv(tmp_path / "own.csv", index=False)
    assert simstudy.check(stored, tmp_path / "own.csv", replicates=300).passed


def test_what_was_not_stored_is_never_answered_from_what_was(run):
    with pytest.raises(InputError, match="only as a run ends"):
        simstudy.summary(run, "own_bias(given=se < 1)")
    with pytest.raises(InputError, match="only as a run ends"):
        run.plot("running", measure="own_bias")
    assert "own_bias" not in set(simstudy.summary(run, on_failure="drop_all").measure)


def test_an_edit_is_noticed_and_the_replicates_are_kept(folder, run, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.py").write_text(CODE.replace("scale=1", "scale=2"))
    again = simstudy.run(tmp_path / "own.yaml", out=tmp_path / "outputs", jobs=1)
    assert_allclose(again.summary.value[::2], 2 * run.summary.value[::2])
    assert again.record["reused"]


def test_errors_leave_a_note_and_the_other_measures(folder, run_study):
    run = run_study(folder / "own.yaml", "measures=[broken,several,bias]", jobs=1)
    assert list(run.summary.value.isna()) == [True, True, False] * 4
    first, second = run.summarize().notes
    assert "has no attribute 'nothing'" in first
    assert "must give a number, not a vector" in second


def test_shards_merge_to_the_same_bits(folder, run, tmp_path):
    parts = [
        simstudy.run(folder / "own.yaml", out=tmp_path, shard=f"{k}/2", jobs=1) for k in (1, 2)
    ]
    assert simstudy.merge(parts, out=tmp_path).summary.equals(run.summary)


def test_until_judges_it(folder, run_study):
    run = run_study(folder / "own.yaml", "until={own_bias: 0.02}", "replicates=5000", jobs=1)
    own = run.summary.query("measure == 'own_bias'")
    assert own.mcse.max() <= 0.02
    assert own.used.max() < 2000


def test_plan_and_solve_with_a_function_given_from_python(tmp_path):
    @simstudy.measure
    def spread(estimate):
        return np.std(estimate)

    study = {
        "python": [spread],
        "parameters": {"n": 25},
        "data": {"x": "draw(normal(), n)"},
        "methods": {"average": "mean(x)"},
        "measures": ["spread"],
    }
    assert 5000 / 1.5 < simstudy.plan(study, jobs=1, mcse={"spread": 0.002}).replicates < 5000 * 2
    solved = simstudy.solve(
        study,
        "replicates=1000",
        jobs=1,
        factor="n",
        between=(5, 100),
        target="spread=0.2",
        out=tmp_path,
    )
    assert_allclose(solved.table.n, [25], rtol=0.2)
