"""Results are reused, resumed or merged only while all that the user's code read is unchanged."""

import os
import shutil
from functools import partial

import pytest

import simstudy


@pytest.fixture
def own(write):
    """A study whose method `own` has some source."""

    def study(source):
        methods = {"own": "own(x)", "plain": "x"}
        code = {"python": str(write("code/own.py", source)), "data": {"x": "draw(normal())"}}
        return code | {"replicates": 200, "methods": methods}

    return study


def reused(run):
    return sum(run.record.get("reused", {}).values())


def largest(run):
    return run.replicates().query("method == 'own'").estimate.max()


def test_files_that_a_rare_branch_reads(run, own, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = own("""
        from pathlib import Path
        def own(x):
            files = [Path(__file__).with_name("tuning.txt"), Path("data/more.txt")]
            return sum(float(file.read_text()) for file in files) if x > 2 else 0
    """)
    write("code/tuning.txt", "1"), write("data/more.txt", "10")
    first = run(study, jobs=1)
    write("code/tuning.txt", "2")
    second = run(study, jobs=1)
    assert (largest(first), largest(second), reused(second)) == (11, 12, 200)
    (change,) = simstudy.compare(first, second).details.changes
    assert (change.key, change.a, change.b) == ("tuning.txt:1", "1", "2")
    shutil.rmtree("code"), shutil.rmtree("data")
    assert simstudy.verify(first, all=True, jobs=1).passed


def test_a_package_reinstalled_with_the_same_version(run, own, write, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    study = own("import shrink\ndef own(x): return shrink.fit(x)")
    write("site-packages/shrink/__init__.py", "def fit(x): return 1.0 * (x > 2)")
    first = run(study, jobs=1)
    write("site-packages/shrink/__init__.py", "def fit(x): return 2.0 * (x > 2)")
    assert largest(run(study, jobs=1)) == 2
    assert "package shrink" in simstudy.verify(first, jobs=1).environment


def test_a_subprocess_counts_only_if_vouched_for(run, own, write, interrupted, capsys):
    script = write("code/script.py", "print(1)")
    study = own(f"""
        import subprocess, sys
        VALUE = float(subprocess.check_output([sys.executable, "-S", {str(script)!r}]))
        def own(x): return VALUE
    """)
    interrupted(study)
    assert "own will always be computed again" in capsys.readouterr().err
    script.write_text("print(2)")
    assert set(run(study, jobs=1).replicates().query("method == 'own'").estimate) == {2}
    with pytest.raises(simstudy.InputError, match=r"cannot be merged.*starts a subprocess"):
        simstudy.merge(run(study, jobs=1, shard="1/1"), out=script.parent)

    study["depends"] = [script]
    assert (run(study, jobs=1).folder / "script.py").read_text() == "print(2)"
    assert reused(run(study, "description=again", jobs=1)) == 400
    script.write_text("print(3)")
    assert largest(run(study, jobs=1)) == 3


def test_shards_that_saw_different_variables(run, own, monkeypatch, tmp_path):
    study, shards = own("import os\ndef own(x): return float(os.environ['SHIFT'])"), []
    for number in "12":
        monkeypatch.setenv("SHIFT", number)
        shards.append(run(study, jobs=1, shard=f"{number}/2"))
    with pytest.raises(simstudy.InputError, match="differ in environment variable SHIFT"):
        simstudy.merge(shards, out=tmp_path)


@pytest.mark.parametrize("how", ["reused", "resumed", "hidden"])
def test_a_lack_of_memory_is_tried_again(run, own, write, interrupted, how):
    busy = write("busy", "")
    study = own(f"""
        import os
        def own(x):
            if x > 1 and os.access({str(busy)!r}, os.F_OK):  # a door that is not followed
                raise MemoryError
            return x
    """)
    if how == "hidden":
        study["methods"]["own"] = "otherwise(own(x), 0)"
    first = (interrupted if how == "resumed" else partial(run, jobs=1))(study)
    assert largest(first) <= 1
    assert how == "hidden" or first.tallies()
    busy.unlink()
    second = run(study, jobs=1)
    estimates = second.replicates().pivot(index="replicate", columns="method").estimate
    assert estimates.own.tolist() == estimates.plain.tolist()
    assert (second.id == first.id) == (how == "resumed")
    if how == "reused":
        assert reused(second) == 400 - (estimates.plain > 1).sum()
        assert not simstudy.verify(first, all=True, jobs=1).passed


def test_a_run_goes_on_with_another_kind_of_processor(run, own, interrupted, monkeypatch):
    study = own("def own(x): return x")
    first = interrupted(study)
    monkeypatch.setattr("simstudy.engine.prepare.processor", lambda: "another")
    second = run(study, jobs=1)
    assert second.id == first.id
    assert "another" in simstudy.verify(second, jobs=1).environment["processor"][0]


def test_a_folder_under_depends_is_copied(run, write, assert_as_fresh, tmp_path):
    write("home/tuning/deep/a.txt", "1")
    (tmp_path / "home/empty").mkdir()
    done = run(write("home/s.yaml", "{depends: [tuning/, empty], replicates: 2, methods: {m: 1}}"))
    assert (done.folder / "tuning/deep/a.txt").read_text() == "1"
    assert_as_fresh(done)


def test_code_that_is_named_only_in_the_studys_text(run, own):
    source = """
        import sys
        CUT = {}
        def own(x, name="pi"):
            return sys._getframe().f_globals.get(name, 0)  # as a formula's library looks it up
    """
    methods = {"own": "own(x, name)", "written": "own(x, 'CUT')", "apart": "own(x)"}
    for cut in (1, 2):
        done = run(own(source.format(cut)) | {"grid": {"name": ["CUT"]}, "methods": methods})
    assert (done.summary.query("measure == 'mean'").value.tolist(), reused(done)) == (
        [2, 2, 0],
        200,
    )
