import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import simstudy
from simstudy.store.lock import holding


def table(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), converters={"value": float})


def test_a_moved_folder_runs_alone(run, study, write, tmp_path, assert_as_fresh):
    write("work/shared.py", "K = 3")
    write("work/own.py", "from shared import K\ndef own(x):\n    return K * x[0]")
    write("elsewhere/d.csv", "v\n1\n2\n")
    write("work/table.csv", "method,measure,value\nown,mean,1.5\n")
    study |= {"python": "own.py", "datasets": {"d": "../elsewhere/d.csv"}}
    study |= {"reference": {"file": "table.csv"}, "methods": {"own": "own(x) + mean(d.v)"}}
    made = run(write("work/demo.yaml", json.dumps(study)), jobs=1)
    moved = simstudy.load(shutil.move(made.folder, tmp_path / "moved"))
    for folder in ("work", "elsewhere"):
        shutil.rmtree(tmp_path / folder)
    assert str(tmp_path) not in (moved.folder / "study.yaml").read_text()
    assert_as_fresh(moved)
    assert simstudy.verify(moved, jobs=1).passed
    (moved.folder / "shared.py").write_text("K = 4")
    found = simstudy.verify(moved, jobs=1)
    assert "shared.py was edited" in found.faults[0]
    assert found.methods["own"].different == found.methods["own"].compared


def test_an_input_named_like_a_file_of_the_run_is_kept_apart(run, study, write):
    names = ["progress.json", "bootstraps.parquet"]
    for name in names:
        write(f"work/{name}", "mine")
    made = run(write("work/demo.yaml", json.dumps(study | {"depends": names})), jobs=1)
    assert [(made.folder / "elsewhere" / name).read_text() for name in names] == ["mine", "mine"]
    assert simstudy.verify(made, jobs=1).passed


def test_the_record(run, study, write, tmp_path, monkeypatch, cli):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True).strip()

    monkeypatch.setenv("SOME_TOKEN", "hidden value")
    path = write("demo.yaml", json.dumps(study))
    git("init", "-q")
    git("add", "demo.yaml")
    git("commit", "-qm", "First")
    first = run(path, "seed=3")
    assert first.record["git"]["commit"] == git("rev-parse", "HEAD")
    assert not first.record["git"]["dirty"]
    assert first.record["overrides"] == ["seed=3"]
    assert set(first.record["method_seconds"]) == {"t", "middle"}
    assert "hidden value" not in json.dumps(first.record)
    write("demo.yaml", json.dumps(study | {"seed": 1}))
    assert run(path).record["git"]["dirty"]
    shown = cli("show", "demo~1").output
    assert all(text in shown for text in (first.id, "seed=3", "numpy", git("rev-parse", "HEAD")))


def test_every_way_to_name_a_run(run, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, third = (run(study, tag=tag, fresh=True) for tag in ("base", "both", "both"))
    names = [first.folder, first.id, first.id[-4:], f"demo/{first.id}", "base", "demo~2"]
    for name in [*names, f"{second.id}~1"]:
        assert simstudy.load(name).id == first.id
    assert {simstudy.load(name).id for name in ("demo", "outputs/demo", "both~0")} == {third.id}
    for name, message in {
        "both": "2 runs have the tag",
        first.id[:4]: "ambiguous",
        "demo~3": "the earliest is demo~2",
        "bse": "Did you mean 'base'",
        "": "expected a name",
        "x" * 5000: "unknown run",
    }.items():
        with pytest.raises(simstudy.InputError, match=message):
            simstudy.load(name)
    moved = shutil.move(third.folder, third.folder.with_name("renamed"))
    (moved / "run.json").write_text(json.dumps(third.record | {"id": "19990101-000000-0000"}))
    assert simstudy.load("1999").folder.name == "renamed"


def test_a_damaged_latest_run_is_not_passed_over(run, study, cli):
    run(study)
    (run(study, "seed=1").folder / "run.json").write_text("{")
    assert cli("summary", "demo").exit_code == 1
    listed = cli("runs", "--format", "csv")
    assert len(table(listed)) == 1
    assert "run.json is damaged" in listed.stderr


def test_tags_notes_filters_and_deleting(run, study, cli, tmp_path):
    first, second = run(study), run(study, "seed=2", "name=other")
    assert cli("tag", "demo", "paper").exit_code == 0
    assert cli("tag", "demo", "other").exit_code == cli("tag", "demo", "a/b").exit_code == 2
    assert cli("note", "paper", "For table 2").exit_code == 0

    def listed(*filters):
        return list(table(cli("runs", *filters, "--format", "csv")).id)

    assert listed() == listed("--since", "2000-01-01") == [second.id, first.id]
    assert listed("--tag", "paper") == listed("--search", "TABLE") == listed("demo") == [first.id]
    assert listed("--status", "partial") == []
    assert "For table 2" in cli("show", "paper").output
    assert cli("tag", "paper", "paper", "--remove").exit_code == 0
    assert listed("--tag", "paper") == []

    assert cli("delete", "demo").exit_code == cli("delete", tmp_path, "--yes").exit_code == 2
    assert cli("delete", "demo", "unknown", "--yes").exit_code == 2
    assert first.folder.exists()
    assert cli("delete", "demo", "--yes").exit_code == 0
    assert not first.folder.exists()
    assert listed() == list(simstudy.runs().id) == [second.id]


def test_listing_runs_loads_no_kernels(run, study, tmp_path):
    run(study)
    program = (
        "import sys; from simstudy.commands.main import main; "
        "main(['runs'], standalone_mode=False); "
        "assert not {'numba', 'pandas', 'scipy'} & set(sys.modules)"
    )
    assert "demo" in subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, text=True
    )


def test_a_sweep_reads_as_one_table(cli, study, write, tmp_path):
    path = write("demo.yaml", json.dumps(study))
    assert cli("run", path, "-m", "replicates=5,0").exit_code == 2
    assert not (tmp_path / "outputs").exists()
    words = ["seed=1,2", "parameters.shift=0,0.5", "--tag", "sweep", "--format", "csv"]
    swept = table(cli("run", path, "-m", *words))
    assert list(swept.columns[:5]) == ["run", "seed", "parameters.shift", "n", "noise"]
    assert swept.groupby(["seed", "parameters.shift"]).run.nunique().tolist() == [1] * 4
    pd.testing.assert_frame_equal(swept, table(cli("summary", "sweep", "--format", "csv")))
    assert list(simstudy.summary("sweep").value) == list(swept.value)
    plain, other = simstudy.run(path), simstudy.sweep(path, ["seed=7", "+grid.k=[1]"])[0]
    both = simstudy.summary([plain, other], "median")
    assert both.groupby("seed").k.count().to_dict() == {0: 0, 7: 8}


def test_other_measures_apply_to_stored_replicates(run, run_study, study, cli):
    run(study, "measures=[bias]")
    found = table(
        cli("summary", "demo", "--measure", "rmse", "--measure", "mae", "--format", "csv")
    )
    assert list(found.value) == list(run_study(study, "measures=[rmse,mae]").summary.value)
    refused = cli("summary", "demo", "--measure", "rejection")
    assert refused.exit_code == 2
    assert "keep=[p_value]" in refused.stderr


@pytest.mark.parametrize("damage", ["remove", "recording", "description"])
def test_no_name_passes_over_a_damaged_record(run, study, cli, damage):
    first, second, third = (run(study, f"seed={seed}", tag="all") for seed in range(3))
    path = second.folder / "run.json"
    path.write_text(path.read_text().replace(f'"{damage}"', '"other"'))
    if damage == "remove":
        path.unlink()
    for name in ("all", "demo~1"):
        assert f"{second.id}/run.json is damaged" in cli("summary", name).stderr
    assert [cli("summary", good.id).exit_code for good in (first, third)] == [0, 0]
    assert run(study, "seed=1").complete


def test_damaged_labels_spare_the_other_runs(run, study, cli):
    (run(study, tag="old").folder / "labels.json").write_text("{")
    run(study)
    assert cli("summary", "demo").exit_code == cli("runs").exit_code == 0
    assert "labels.json is damaged" in cli("summary", "old").stderr


def test_an_exact_run_records_no_replicates(run):
    study = {"exact": True, "data": {"x": "draw(bernoulli(0.5))"}, "methods": {"x": "x"}}
    assert run(study).record["replicates"] is None


@pytest.mark.parametrize("content", [None, "{", '{"format_version": 1}', '{"format_version": 99}'])
@pytest.mark.parametrize("by_id", [False, True])
def test_a_run_with_an_unreadable_record_can_be_deleted(run, study, cli, content, by_id):
    sound, damaged = run(study), run(study, "seed=1")
    record = damaged.folder / "run.json"
    record.unlink() if content is None else record.write_text(content)
    name = damaged.id if by_id else damaged.folder
    assert cli("delete", "demo", "--yes").exit_code != 0
    with holding(damaged.folder):
        assert "is running" in cli("delete", name, "--yes").stderr
    assert cli("delete", name, "--yes").exit_code == 0
    assert list(sound.folder.parent.iterdir()) == [sound.folder]


def test_another_programs_folder_is_not_deleted(write, cli):
    record = write("outputs/other/work/run.json", "{}")
    for name in (record.parent, "work", "other/work"):
        assert cli("delete", name, "--yes").exit_code != 0
    assert record.exists()
