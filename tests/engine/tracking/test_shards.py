import shutil

import pytest

import simstudy


@pytest.mark.parametrize(("replicates", "count"), [(30, 3), (31, 2), (2, 5), (1, 6)])
def test_merged_shards_are_a_local_run(
    run_study, study, assert_as_fresh, tmp_path, replicates, count
):
    study["methods"]["some"] = {"value": "mean(x)", "where": "n > 5"}
    study["replicates"] = replicates
    shards = [run_study(study, shard=f"{number}/{count}") for number in range(count)]
    assert sum(len(shard.replicates()) for shard in shards) == 10 * replicates
    again = run_study(study, shard="1/2")
    merged = simstudy.merge([*shards, shards[0], again], out=tmp_path / "merged")
    for shard in shards:
        shutil.rmtree(shard.folder)
    assert merged.complete
    assert_as_fresh(merged)


def test_each_shards_machine_is_recorded(run, study, monkeypatch):
    hosts = {}
    for number in (1, 2):
        monkeypatch.setattr("platform.node", lambda number=number: f"node-{number}")
        shard = run(study, shard=f"{number}/2")
        hosts[shard.id] = f"node-{number}"
    merged = simstudy.merge("demo", out=shard.folder.parent.parent)
    assert {name: machine["host"] for name, machine in merged.record["merged"].items()} == hosts
    assert list(merged.record["machine"]) == ["system", "architecture", "processor", "cores"]
    assert "node-1" not in merged.report().read_text("utf-8")


def test_what_is_missing_is_named(run, study, cli, interrupted, assert_as_fresh):
    run(study, "seed=9", shard="3/4")
    run(study, shard="1/4")
    interrupted(study, shard="2/4", batches=1)
    refused = cli("merge", "demo")
    assert refused.exit_code == 1
    assert "2/4 (incomplete), 3/4, 4/4" in refused.stderr
    for number in (2, 3, 4):
        assert run(study, shard=f"{number}/4").status == "shard"
    assert cli("merge", "demo", "--tag", "whole").exit_code == 0
    assert_as_fresh(simstudy.load("whole"))
    assert sum(run(study, "description=again").record["reused"].values()) == 240


def test_shards_of_different_studies_are_refused(run, study, write):
    with pytest.raises(simstudy.InputError, match="different studies"):
        simstudy.merge([run(study, shard="1/2"), run(study, "seed=1", shard="2/2")])
    study |= {"python": str(write("own.py", "def own(x): return 1")), "methods": {"o": "own(x)"}}
    first = run(study, shard="1/2", jobs=1)
    write("own.py", "def own(x): return 2")
    with pytest.raises(simstudy.InputError, match=r"differ in own\.py"):
        simstudy.merge([first, run(study, shard="2/2", jobs=1)])


@pytest.mark.parametrize("shard", ["3/2", "1/0", "1", "-1/2", "a/b"])
def test_a_bad_shard(cli, shard):
    result = cli("run", "estimators", "--shard", shard)
    assert result.exit_code == 2
    assert "I/N" in result.stderr


def test_a_merge_that_was_cut_short_is_finished_by_a_run(run, study, monkeypatch, assert_as_fresh):
    shards = [run(study, shard=f"{number}/2") for number in (1, 2)]
    with monkeypatch.context() as patch:
        patch.setattr("simstudy.store.folder.StoredRun.finish", lambda *_, **__: None)
        merged = simstudy.merge(shards, out=shards[0].folder.parents[1])
    resumed = run(study)
    assert resumed.id == merged.id
    assert_as_fresh(resumed)


@pytest.fixture
def sweep(study, tmp_path):
    def share(shard, swept="seed=1,2,3", **options):
        return simstudy.sweep(study, swept, shard=shard, out=tmp_path / "outputs", **options)

    return share


@pytest.mark.parametrize("by", ["name", "tag", "folders"])
def test_a_sweep_is_merged_run_by_run(run, study, sweep, cli, assert_as_fresh, by):
    run(study, "seed=9", shard="1/2")
    shards = sweep("2/2", tag="parts") + sweep("1/2", tag="parts")
    names = {"name": ["demo"], "tag": ["parts"], "folders": [s.folder for s in shards[::-1]]}
    assert cli("merge", *names[by], "--tag", "whole").exit_code == 0
    merged = [simstudy.load(f"whole~{back}") for back in (2, 1, 0)]
    assert [own.record["seed"] for own in merged] == [1, 2, 3]
    assert len(simstudy.runs(status="complete")) == 3
    assert_as_fresh(merged[0])


def test_no_run_of_a_sweep_is_merged_until_all_are_whole(run, study, sweep, cli):
    first = sweep("1/2")
    for shard in first[1:]:
        shard.delete()
    assert "2 of the sweep's 3 runs have no shards: seed=2; seed=3" in cli("merge", "demo").stderr
    sweep("1/2")
    sweep("2/2")[1].delete()
    refused = cli("merge", "demo")
    assert refused.exit_code == 1
    assert "with seed=2: 120 of 240 results are missing" in refused.stderr
    assert simstudy.runs(status="complete").empty
    run(study, "seed=2", shard="2/2")
    assert [own.record["seed"] for own in simstudy.merge("demo")] == [1, 2, 3]


def test_a_sweep_is_not_filled_up_from_an_older_study(study, sweep, cli):
    sweep("1/1")
    study["parameters"]["shift"] = 1
    sweep("1/1")[2].delete()
    assert "have no shards: seed=3" in cli("merge", "demo").stderr
