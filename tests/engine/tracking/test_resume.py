import errno
import shutil
from unittest.mock import Mock

import pandas as pd
import pyarrow.parquet as pq
import pytest

import simstudy
from benchmarks.faults import survive_kills
from simstudy.engine.provenance import packages
from simstudy.store import writer
from simstudy.store.folder import StoredRun
from simstudy.store.lock import holding


def parts(run):
    return sorted((run.folder / "replicates").iterdir())


def test_a_partial_run_is_summarised_and_goes_on(run, study, interrupted, assert_as_fresh, cli):
    partial = interrupted(study, batches=8)
    rows, kept = len(partial.replicates()), {p: p.read_bytes() for p in parts(partial)}
    assert partial.status == "partial"
    assert 0 < partial.summary.used.min() < 30
    assert f"partial: {rows} of 240" in cli("summary", "demo").output
    resumed = run(study)
    assert (resumed.folder, resumed.status) == (partial.folder, "complete")
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert_as_fresh(resumed)


def test_a_resumed_run_is_the_latest(run, study, interrupted, tmp_path):
    partial = interrupted(study)
    run(study, "seed=5")
    run(study)
    assert simstudy.load("demo", out=tmp_path / "outputs").id == partial.id


def test_another_study_takes_what_it_can_from_a_partial_run(
    run, study, interrupted, assert_as_fresh
):
    partial = interrupted(study)
    other = run(study, "replicates=40", "+methods.average=mean(x)")
    assert other.record["reused"] == {partial.id: len(partial.replicates())}
    assert_as_fresh(other)


def test_a_run_that_is_held_is_left_alone(run, study, interrupted, assert_as_fresh, cli):
    partial = interrupted(study)
    before = parts(partial)
    with holding(partial.folder):
        assert partial.status == "running"
        other = run(study)
        assert cli("delete", partial.id, "--yes").exit_code == 2
    assert other.folder != partial.folder
    assert parts(partial) == before
    assert_as_fresh(other)


def test_damaged_and_repeated_parts_are_replaced(run, study, interrupted, assert_as_fresh):
    partial = interrupted(study)
    first, second, *_ = parts(partial)
    shutil.copy(first, first.with_name("part-000099.parquet"))
    with pytest.raises(simstudy.RunError, match=r"part-000099\.parquet repeats rows"):
        simstudy.load(partial).summarize()
    second.write_bytes(second.read_bytes()[:-20])
    assert_as_fresh(run(study))


@pytest.mark.parametrize("name", ["part-000000.parquet", "part-000000-000002.parquet"])
def test_another_runs_part_is_not_taken(run, study, interrupted, assert_as_fresh, name):
    other = interrupted(study, "seed=1")
    partial = interrupted(study)
    shutil.copy(parts(other)[0], partial.folder / "replicates" / name)
    with pytest.raises(simstudy.RunError, match=f"is no part of this run, but of {other.id}"):
        simstudy.load(partial).summarize()
    resumed = run(study)
    assert resumed.id == partial.id
    assert_as_fresh(resumed)


def test_a_part_that_is_reused_whole_changes_only_its_run(run, study):
    first, second = run(study), run(study)
    expected = [p.read_bytes().replace(first.id.encode(), second.id.encode()) for p in parts(first)]
    assert [path.read_bytes() for path in parts(second)] == expected


def test_edited_python_does_not_go_on_in_the_same_folder(run, study, interrupted, write):
    study |= {"python": str(write("own.py", "def own(x):\n    return 1.0"))}
    study["methods"]["own"] = "own(x)"
    partial = interrupted(study)
    write("own.py", "def own(x):\n    return 2.0")
    other = run(study, jobs=1)
    assert other.folder != partial.folder
    assert set(other.replicates().query("method == 'own'").estimate) == {2}


def test_an_interrupt_just_after_a_write_repeats_no_row(run, study, monkeypatch, assert_as_fresh):
    write_part, times = writer.write_part, iter([True])

    def interrupting(*arguments):
        write_part(*arguments)
        if next(times, False):
            raise KeyboardInterrupt

    monkeypatch.setattr(writer, "write_part", interrupting)
    monkeypatch.setattr(writer, "SECONDS_UNSAVED", 0)
    with pytest.raises(KeyboardInterrupt):
        run(study)
    assert_as_fresh(run(study))


def test_a_full_disk_is_a_clean_failure(cli, monkeypatch, tmp_path):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetWriter, "add_key_value_metadata", full)
        failed = cli("run", "estimators", "replicates=20")
    assert failed.exit_code == 1
    assert "No space left on device" in failed.stderr
    assert "run the same command" in failed.stderr
    assert not list(tmp_path.rglob("*.tmp"))
    assert "Resuming" in cli("run", "estimators", "replicates=20").stderr


@pytest.mark.parametrize("crash", [False, True])
def test_small_parts_are_joined(run, study, interrupted, monkeypatch, assert_as_fresh, crash):
    monkeypatch.setattr(writer, "_SMALL_PARTS_TO_JOIN", 4)
    with monkeypatch.context() as patch:
        if crash:
            patch.setattr(writer.PartWriter, "_remove", lambda *_: None)
        partial = interrupted(study, batches=12)
    assert (len(parts(partial)) > 12) if crash else (len(parts(partial)) < 4)
    assert not partial.replicates().duplicated(["n", "noise", "method", "replicate"]).any()
    assert_as_fresh(run(study))


def test_a_late_column_reaches_the_parts_of_before(run, study, interrupted, write):
    source = "def own(x):\n    return {'estimate': x[0]} | ({'extra': 1.0} if x[0] > 4 else {})"
    study |= {"python": str(write("own.py", source)), "methods": {"own": "own(x)"}}
    interrupted(study, "replicates=200", batches=3)
    table = pd.read_parquet(run(study, "replicates=200", jobs=1).folder / "replicates")
    assert table.extra.sum() == (table.estimate > 4).sum() > 0


def test_real_signals_at_random_moments(tmp_path):
    assert survive_kills(tmp_path, kills=3, seed=0).kills == 3


def test_a_sweep_goes_on_without_repeating_a_run(study, tmp_path, monkeypatch):
    def sweep():
        return [r.id for r in simstudy.sweep(study, "seed=1,2,3", out=tmp_path, tag="all")]

    def stop_at_the_third(run, *arguments, **entries):
        if run.record["seed"] == 3:
            raise KeyboardInterrupt
        finish(run, *arguments, **entries)

    finish = StoredRun.finish
    with monkeypatch.context() as patch:
        patch.setattr(StoredRun, "finish", stop_at_the_third)
        with pytest.raises(KeyboardInterrupt):
            sweep()
    made = sweep()
    assert sorted(simstudy.runs(tag="all", out=tmp_path).id) == made
    assert sweep() == made


def test_fresh_names_the_run_that_it_passes_over(run, study, interrupted, capsys):
    partial = interrupted(study, fresh=True)
    again = run(study, fresh=True)
    assert f"Without --fresh, {partial.id} would go on" in capsys.readouterr().err
    assert list(run(study).record["reused"]) == [again.id]


def test_a_run_is_read_while_its_parts_are_joined(study, interrupted):
    partial = interrupted(study)
    assert partial.reader.paths == parts(partial)
    joiner = writer.PartWriter(partial, ())
    joiner._small = parts(partial)
    joiner._join_small()
    pd.testing.assert_frame_equal(partial.summary, simstudy.load(partial).summary)


def test_an_upgrade_that_keeps_a_run_from_going_on_is_named(
    run, study, interrupted, capsys, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setitem(packages(), "numpy", "1.0")
        partial = interrupted(study)
    assert run(study).id != partial.id
    assert f"{partial.id} was begun with numpy 1.0." in capsys.readouterr().err


@pytest.mark.parametrize("file", ["demo.yaml", "own.py"])
def test_an_edit_stops_a_sweep(write, tmp_path, monkeypatch, file):
    def finish_and_edit(run, *arguments, **entries):
        finish(run, *arguments, **entries)
        write(file, (tmp_path / file).read_text().replace("1", "2"))

    write("own.py", "def own(x): return x + 1")
    path, finish = write("demo.yaml", "python: own.py\nmethods: {m: own(1)}"), StoredRun.finish
    monkeypatch.setattr(StoredRun, "finish", finish_and_edit)
    with pytest.raises(simstudy.RunError, match="was changed while the sweep ran"):
        simstudy.sweep(path, "seed=1,2", out=tmp_path, jobs=1)


def test_a_fresh_sweep_stays_fresh_when_it_goes_on(study, tmp_path, monkeypatch):
    simstudy.sweep(study, "seed=1,2", out=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(StoredRun, "finish", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            simstudy.sweep(study, "seed=1,2", out=tmp_path, fresh=True)
    assert not any("reused" in r.record for r in simstudy.sweep(study, "seed=1,2", out=tmp_path))
    assert all(r.repeats for r in simstudy.sweep(study, "seed=1,2", out=tmp_path))


def test_rejected_draws_and_fallbacks_are_counted_once_across_a_resume(
    run, study, interrupted, assert_as_fresh, run_study
):
    study |= {
        "functions": {"positive()": {"z": "draw(normal())", "require": "z > 0", "value": "z"}},
        "require": ["x[0] > shift"],
        "methods": {"t": "otherwise(t_test(x[x > 1]), t_test(x))", "z": "positive()"},
    }
    partial = interrupted(study)
    assert 0 < len(partial.replicates()) < 240
    resumed = run(study)
    assert resumed.folder == partial.folder
    assert_as_fresh(resumed)
    assert set(resumed.shares["of"]) == {"data", "positive()", "t"}
    pd.testing.assert_frame_equal(resumed.shares, run_study(study).shares, check_exact=True)
