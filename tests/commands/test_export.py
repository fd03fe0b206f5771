import sys
from pathlib import Path

import pytest

import simstudy

STUDY = {
    "name": "demo",
    "replicates": 40,
    "grid": {"n": [5, 9], "noise": {"a/b": "normal()", "a=b": "t(df=3)"}},
    "data": {"x": "draw(noise, n)"},
    "truth": 0,
    "methods": {"t": "t_test(x)"},
    "measures": ["bias", "rejection(0.01)", "mean(estimate > 0)", "mean(estimate < 0)"],
}


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def test_a_run_arrives_once_in_a_store_on_disk(cli, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    uri, run = f"sqlite:///{(tmp_path / 'mlflow.db').as_posix()}", simstudy.run(STUDY, tag="draft")
    assert cli("export", "draft", "--mlflow", uri).stdout.startswith(f"Exported {run.id}")
    client = mlflow.MlflowClient(uri)
    experiment = client.get_experiment_by_name("demo").experiment_id
    [found] = client.search_runs([experiment])
    assert found.data.params["methods.t"] == "t_test(x)"
    assert found.data.params["grid.n"] == "[5, 9]"
    assert sorted(found.data.metrics.values()) == sorted([*run.summary.value, *run.summary.mcse])
    errors = [
        v
        for k, v in found.data.metrics.items()
        if k.startswith("bias/t/n 5/") and k.endswith("/mcse")
    ]
    assert set(errors) == set(run.summary.query("n == 5 and measure == 'bias'").mcse)
    sent = {file.path for file in client.list_artifacts(found.info.run_id)}
    assert sent == {"study.yaml", "summary.parquet"}

    run.tag("final")
    again = simstudy.export(run, mlflow=uri, all_files=True)
    [found] = client.search_runs([experiment])
    assert again.ids == {run.id: found.info.run_id}
    assert found.data.tags["simstudy.tags"] == "draft, final"
    Path("back").mkdir()
    back = simstudy.load(client.download_artifacts(found.info.run_id, "", "back"))
    assert back.replicates().equals(run.replicates())
    assert "could not take" in cli("export", "draft", "--mlflow", "nothing://here").stderr


def test_mistakes(cli, monkeypatch):
    simstudy.run(STUDY, shard="1/2", tag="half")
    simstudy.run(STUDY)
    assert "only a complete run" in cli("export", "half", "--mlflow", "sqlite:///m.db").stderr
    assert "tracking URI" in cli("export", "demo", "--mlflow", "folder").stderr
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "simstudy[mlflow]" in cli("export", "demo", "--mlflow", "sqlite:///m.db").stderr
