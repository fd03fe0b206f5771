"""An unchanged rerun, and a commit as a run's name."""

import subprocess

import pytest
import yaml

import simstudy


def test_an_unchanged_rerun_is_the_same_run_and_the_latest(run, study, cli):
    first, other = run(study, tag="paper"), run(study, "seed=1")
    again = run(study, tag="scratch")
    assert again.folder == first.folder == simstudy.load("demo").folder.resolve()
    assert again.tags == ["paper", "scratch"]
    assert simstudy.load("demo~1").id == other.id
    assert "is the only copy" in cli("delete", "scratch", "--yes").stderr
    with pytest.raises(simstudy.InputError, match="only copy"):
        first.delete()
    fresh = run(study, fresh=True)
    assert fresh.id != first.id
    assert "reused" not in fresh.record
    assert cli("delete", first.id, "--yes").exit_code == 0
    assert simstudy.verify(fresh, progress=False).passed


@pytest.mark.parametrize("name", ["replicates/*", "summary.parquet", "study.yaml", "scenarios.*"])
def test_a_damaged_run_is_not_kept(run, study, assert_as_fresh, name):
    first = run(study)
    next(first.folder.glob(name)).write_bytes(b"damaged")
    second = run(study)
    assert second.id != first.id
    assert_as_fresh(second)


def test_a_run_is_kept_only_with_the_same_code_and_inputs(run, study, write):
    code = f"""
        import simstudy

        @simstudy.measure
        def scaled(estimate):
            return estimate.mean() * float(open({str(write("scale.txt", "1"))!r}).read())
    """
    study |= {"python": str(write("own.py", code)), "measures": ["scaled"], "grid": {"n": [5]}}
    study["data"] = {"x": "draw(normal(), n)"}
    first = run(study, jobs=1)
    assert run(study, jobs=1).id == first.id
    write("scale.txt", "2")
    doubled = run(study, jobs=1)
    assert list(doubled.summary.value) == list(2 * first.summary.value)
    write("own.py", code + "    # a remark")
    assert "a remark" in (run(study, jobs=1).folder / "own.py").read_text()


def test_a_commit_names_the_run_made_at_it(study, write, cli):
    def git(*words):
        settings = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        return subprocess.check_output(["git", *settings, *words], text=True).strip()

    git("init", "-q")
    git("add", write("demo.yaml", yaml.safe_dump(study)).name)
    git("commit", "-qm", "first")
    first = simstudy.run("demo")
    write("demo.yaml", yaml.safe_dump(study | {"seed": 1}))
    edited = simstudy.run("demo")
    assert simstudy.load("HEAD").id == first.id
    git("commit", "-qam", "second")
    assert "no run was made at HEAD" in cli("show", "HEAD").stderr
    simstudy.run("demo")
    assert simstudy.load(git("rev-parse", "HEAD")[:7]).id == edited.id
    assert simstudy.load("demo@HEAD~1").id == first.id
    simstudy.run("demo", "seed=2")
    assert "2 runs were made at HEAD" in cli("show", "HEAD").stderr
    assert set(simstudy.summary("HEAD").seed) == {1, 2}
    git("commit", "-qm", "third", "--allow-empty")
    write("demo.yaml", yaml.safe_dump(study | {"seed": 3}))
    simstudy.run("demo")
    assert "had uncommitted changes" in cli("show", "HEAD").stderr
