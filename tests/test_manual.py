"""The examples of the pages on running, tracking and reading studies."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import simstudy
from simstudy.commands.main import main
from simstudy.engine.backends.choice import choose_backend
from simstudy.measures import formulas, registry

DOCS = Path(__file__).parent.parent / "docs"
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


def blocks(page, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)
    return [text for kind, text in found if re.fullmatch(language, kind)]


def commands(page):
    """The arguments of each command, without what follows it on the line."""
    lines = re.findall(r"^(?:\$ )?simstudy (.*?)(?:  | > |$)", "".join(blocks(page)), re.M)
    return [shlex.split(line) for line in lines]


def succeed(cli, *listed):
    for arguments in listed:
        result = cli(*arguments)
        assert result.exit_code == 0, (arguments, result.output)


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
    assert len(session("commands.md")["run"].replicates()) == 2 * 2 * 500
    page = (DOCS / "commands.md").read_text("utf-8")
    assert [name for name in main.commands if not re.search(f"`{name}[ `]", page)] == []
    verbs = [name for name in simstudy.__all__ if name.islower()]
    assert [name for name in verbs if not re.search(rf"`(simstudy\.)?{name}`", page)] == []


def test_notebooks(monkeypatch):
    monkeypatch.setattr("simstudy.engine.prepare.default_jobs", lambda **_: 1)
    bias = session("notebooks.md")["run"].summary.groupby("method").value.mean()
    assert bias.penalized < -0.05 < bias.plain


def test_tracking(cli):
    succeed(cli, *(each for arguments in commands("tracking.md") for each in shards(arguments)))
    succeed(
        cli,
        ["delete", "draft", "--yes"],
        *shards(["run", "power", "--shard", "$SLURM_ARRAY_TASK_ID/8"]),
    )
    assert session("tracking.md")["run"].notes == ["For table 2"]


def test_precision(cli, write):
    write("precise.yaml", blocks("precision.md", "yaml")[0])
    succeed(cli, *commands("precision.md"))
    run = simstudy.load("precise")
    assert run.record["reused"]
    assert 0.0016 < run.summary["mcse"].max() <= 0.002


def test_clusters(cli, write):
    """Backends are only chosen: no scheduler is there to start them."""
    write("conf/backend/campus.yaml", blocks("clusters.md", "yaml")[0])
    for arguments in [*commands("clusters.md"), ["run", "power", "--backend", "campus"]]:
        if "--backend" in arguments:
            backend, *overrides = arguments[arguments.index("--backend") + 1 :]
            assert not choose_backend(backend, overrides, "power")[0].uses_threads
        else:
            succeed(cli, shards(arguments)[0])


def test_reports_and_the_run_format(cli):
    for seed in (1, 2):
        run = simstudy.run("estimators", {"replicates": 20, "seed": seed})
    succeed(cli, *commands("reports.md"))
    assert session("reports.md")["run"].id == run.id
    assert Path("report.html").exists()
    reading = re.sub('".*(?=/replicates)', f'"{run.folder}', blocks("run-format.md", "python")[0])
    assert len(eval(reading, {"pandas": pd})) == len(run.replicates())


def test_comparing(cli, write):
    write("estimates.csv", blocks("comparing.md", "csv")[0])
    succeed(cli, *(a + ["replicates=200"] * (a[0] == "run") for a in commands("comparing.md")))
    assert len(session("comparing.md")["comparison"].table)
    frame = pd.read_csv("estimates.csv")
    frame = pd.concat([frame.assign(dataset=k, b=frame.b * k) for k in (1, 2, 3)])
    assert set(session("comparing.md", 1, frame=frame)["results"].summary.used) == {3}


def test_published(cli, write):
    write("table2.csv", blocks("published.md", "csv")[0])
    write("my_study.yaml", POWER + blocks("published.md", "yaml")[0])
    succeed(cli, ["run", "my_study"])
    assert len(session("published.md")["check"].table) == 3
    write("table2.csv", re.sub(r"\.0(\d)", r"\1.", blocks("published.md", "csv")[0]))  # in percent
    # The whole scoreboard has tests of its own.
    succeed(cli, *(arguments for arguments in commands("published.md") if len(arguments) > 1))


def test_resampling():
    study = yaml.safe_load(blocks("resampling.md", "yaml")[0])
    summary = simstudy.run(study, "replicates=5").summary
    assert (set(summary.method), set(summary.failed)) == (set(study["methods"]), {0})


def test_data_files(write):
    write("data/trial.csv", "dose\n1\n3\n")
    study = yaml.safe_load(blocks("data-files.md", "yaml")[0])
    study["methods"] = {"size": "length(crabs.CL) + mean(trial.dose)"}
    assert set(simstudy.run(study, "replicates=2").replicates().estimate) == {202}


def test_streams():
    study = {"seed": 7, "replicates": 124, "grid": {"n": [4]}, "data": {"x": "draw(normal(), n)"}}
    drawn = simstudy.run(study | {"methods": {"last": "x[3]"}}).replicates().estimate
    assert drawn[123] == session("streams.md")["x"][3]


def test_measures(cli, write):
    write("skewed.yaml", blocks("measures.md", "yaml")[1])
    succeed(cli, *commands("measures.md"))
    assert session("measures.md")["run"].summary.mcse.gt(0).all()


def test_the_measure_that_the_page_adds(monkeypatch):
    monkeypatch.setitem(registry.MEASURES, "overestimation", None)  # removed again afterwards
    session("measures.md", 1, **vars(formulas))
    run = simstudy.run("power", {"grid.n": [10], "measures": ["overestimation"]})
    assert run.summary.value[0] == pytest.approx(np.mean(run.replicates().estimate > 0))
