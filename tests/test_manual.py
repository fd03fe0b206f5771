"""The examples of the pages on running, tracking and reading studies."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import simstudy
from simstudy.commands.main import main
from simstudy.engine.backends.choice import choose_backend
from simstudy.measures import formulas, registry
from tests.manual import blocks, commands, succeed, text

POWER = """\
replicates: 40
grid: {n: [10, 20]}
parameters: {sd: 1}
data:
  x: draw(normal(sd=sd), n)
  y: draw(normal(), n)
truth: 0
methods:
  student: t_test(x, y, equal_var=True)
  welch: t_test(x, y)
"""


def session(page, index=0, **names):
    exec(blocks(page, "python")[index], names := {"simstudy": simstudy, **names})
    return names


def shards(arguments):
    """An array job's command as each of its tasks sees it."""
    tasks = range(1, 9) if "--shard" in arguments else [0]
    return [[a.replace("$SLURM_ARRAY_TASK_ID", str(task)) for a in arguments] for task in tasks]


@pytest.fixture(autouse=True)
def power(cli, write):
    write("power.yaml", POWER)


def test_commands():
    assert len(session("commands")["run"].replicates()) == 2 * 2 * 500
    page = text("commands")
    assert [name for name in main.commands if not re.search(f"`{name}[ `]", page)] == []
    verbs = [name for name in simstudy.__all__ if name.islower()]
    assert [name for name in verbs if not re.search(rf"`(simstudy\.)?{name}`", page)] == []


def test_notebooks(monkeypatch):
    monkeypatch.setattr("simstudy.engine.prepare.default_jobs", lambda **_: 1)
    bias = (
        session("python#from-a-notebook-or-a-script")["run"].summary.groupby("method").value.mean()
    )
    assert bias.penalized < -0.05 < bias.plain


def test_tracking(cli):
    comparing = commands("tracking#comparing")
    succeed(cli, *(each for each in commands("tracking") if each not in comparing))
    succeed(cli, ["delete", "draft", "--yes"])
    succeed(cli, *(each for line in commands("long-runs#shards") for each in shards(line)))
    assert session("tracking#from-python")["run"].notes == ["For table 2"]


@pytest.mark.parametrize(("sweep", "has_line"), [("seed=1,2", True), ("truth=0,0.01", False)])
def test_a_sweeps_means_are_ruled_at_a_truth_that_all_runs_share(sweep, has_line):
    figure = simstudy.plot(simstudy.sweep("power", sweep), measure="mean")
    assert ("truth" in [entry.get_text() for entry in figure.legends[0].texts]) == has_line


def test_precision(cli, write):
    write("precise.yaml", blocks("planning#running-until-precise", "yaml")[0])
    succeed(cli, *commands("planning#running-until-precise"))
    run = simstudy.load("precise")
    assert run.record["reused"]
    assert 0.0016 < run.summary["mcse"].max() <= 0.002


def test_backends(write):
    """Backends are only chosen: no scheduler is there to start them."""
    write("conf/backend/campus.yaml", blocks("long-runs", "yaml")[0])
    for arguments in [*commands("long-runs"), ["run", "power", "--backend", "campus"]]:
        if "--backend" in arguments:
            backend, *overrides = arguments[arguments.index("--backend") + 1 :]
            assert not choose_backend(backend, overrides, "power")[0].uses_threads


def test_reports_and_the_run_format(cli):
    for seed in (1, 2):
        run = simstudy.run("estimators", {"replicates": 20, "seed": seed})
    succeed(cli, *commands("paper#tables"))
    assert session("paper#the-report")["run"].id == run.id
    assert Path("report.html").exists()
    reading = re.sub('".*(?=/replicates)', f'"{run.folder}', blocks("run-format", "python")[0])
    assert len(eval(reading, {"pandas": pd})) == len(run.replicates())


def test_comparing(cli):
    listed = commands("tracking#comparing") + commands("measures#which-factors-matter")
    succeed(cli, *(each + ["replicates=200"] * (each[0] == "run") for each in listed))
    assert len(session("tracking#comparing")["comparison"].table)


def test_results_from_elsewhere(cli, write):
    place = "real-data#results-from-elsewhere"
    write("estimates.csv", blocks(place, "csv")[0])
    succeed(cli, *commands(place))
    frame = pd.read_csv("estimates.csv")
    frame = pd.concat([frame.assign(dataset=k, b=frame.b * k) for k in (1, 2, 3)])
    assert set(session(place, frame=frame)["results"].summary.used) == {3}


def test_published(cli, write):
    write("table2.csv", blocks("published", "csv")[0])
    write("my_study.yaml", POWER + blocks("published", "yaml")[0])
    succeed(cli, ["run", "my_study"])
    assert len(session("published")["check"].table) == 3
    write("table2.csv", re.sub(r"\.0(\d)", r"\1.", blocks("published", "csv")[0]))  # in percent
    # The whole scoreboard has tests of its own.
    succeed(cli, *(arguments for arguments in commands("published") if len(arguments) > 1))


def test_a_plot_from_python():
    assert session("paper#plots")["figure"].axes[0].get_xlabel() == "Sample size"


def test_analysing_a_data_set():
    assert np.size(session("real-data#analysing-a-data-set")["found"].resampled()) == 1999


def test_marked_functions_called_directly():
    x = np.array([-50.0, 1, 2, 3, 54])
    assert session("python#at-the-speed-of-machine-code")["huber"](x)["estimate"] == 2
    assert session("python#many-replicates-at-once")["midrange"](x[np.newaxis]) == [2]


def test_resampling():
    study = yaml.safe_load(blocks("resampling", "yaml")[0])
    summary = simstudy.run(study, "replicates=5").summary
    assert (set(summary.method), set(summary.failed)) == (set(study["methods"]), {0})


def test_data_files(write):
    write("data/trial.csv", "dose\n1\n3\n")
    study = yaml.safe_load(blocks("real-data#data-files", "yaml")[0])
    study["methods"] = {"size": "length(crabs.CL) + mean(trial.dose)"}
    assert set(simstudy.run(study, "replicates=2").replicates().estimate) == {202}


def test_streams():
    study = {"seed": 7, "replicates": 124, "grid": {"n": [4]}, "data": {"x": "draw(normal(), n)"}}
    drawn = simstudy.run(study | {"methods": {"last": "x[3]"}}).replicates().estimate
    assert drawn[123] == session("run-format#random-streams")["x"][3]


def test_measures(cli, write):
    write("skewed.yaml", blocks("measures", "yaml")[1])
    succeed(cli, *(arguments for arguments in commands("measures") if "skewed" in arguments[1]))
    assert session("measures")["run"].summary.mcse.gt(0).all()


def test_the_measure_that_the_page_adds(monkeypatch):
    monkeypatch.setitem(registry.MEASURES, "overestimation", None)  # removed again afterwards
    session("architecture#adding-a-measure", **vars(formulas))
    run = simstudy.run("power", {"grid.n": [10], "measures": ["overestimation"]})
    assert run.summary.value[0] == pytest.approx(np.mean(run.replicates().estimate > 0))
