"""What a newcomer meets: help, completion, the starter, and the messages for common slips."""

import json
import os
import re
import sys
from pathlib import Path
from unittest.mock import Mock

import jsonschema
import numpy as np
import pytest
from click.shell_completion import ShellComplete

import simstudy
from simstudy.commands.main import main
from simstudy.core.bundled import BUNDLED_STUDIES
from simstudy.engine.progress import progress_meter
from simstudy.study.yaml_text import parse_yaml

STUDY = """\
replicates: 10
grid:
  n: [5]
data:
  x: draw(normal(), n)
methods:
  m: mean(x)
"""


@pytest.fixture(autouse=True)
def study(cli, write):
    write("small.yaml", STUDY)


def test_help_gives_each_command_one_whole_line(cli):
    lines = cli("--help").stdout.splitlines()
    for name in main.commands:
        (line,) = [line for line in lines if line.startswith(f"  {name:9}  ")]
        assert line.endswith(".")
        assert not line.endswith("...")


def test_every_command_takes_out():
    assert all(any("--out" in p.opts for p in c.params) for c in main.commands.values())


def test_names_are_completed(cli):
    def offered(*words):
        found = ShellComplete(main, {}, "simstudy", "").get_completions([*words[:-1]], words[-1])
        return [item.value if item.type == "plain" else item.type for item in found]

    cli("run", "small", "--tag", "draft", "--out", "elsewhere")
    assert offered("run", "sm") == ["small"]
    assert offered("plan", "esti") == ["estimators"]
    assert offered("run", "folder/") == ["file"]
    assert offered("summary", "--out", "elsewhere", "") == ["draft", "small"]
    assert offered("plot", "--to", "a.jpg", "dr") == ["file"]
    assert offered("plot", "small", "--to", "a") == offered("check", "--plot", "") == ["file"]
    assert offered("functions", "t_t") == ["t_test"]
    next(Path("elsewhere").glob("*/*/labels.json")).write_text("{")
    assert offered("summary", "--out", "elsewhere", "dr") == ["file"]


def test_the_starter_shows_all_its_measures(cli):
    cli("new", "mine")
    shown = cli("run", "mine").stdout
    assert shown.count("(Monte Carlo SE)") == 3
    assert "This shows" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "small", "methods.m=rnorm(1)"], "Write draw(normal(...), n)"),
        (["run", "small", "methods.m=qt(0.9, 3)"], "Write quantile(t(...), p)"),
        (["run", "small", "methods.m=weighted.mean(x, x)"], "Did you mean 'weighted_mean'?"),
        (["run", "small", "methods.m=which.max(x)"], "Write argmax(x)"),
        (["run", "small", "methods.m=zzz(x)"], "`simstudy functions` lists them"),
        (["run", "small", "methods.m=mean(x, na.rm=TRUE)"], "x[not isnan(x)]"),
        (["run", "small", "methods.m=t_test(x, x, var.equal=TRUE)"], "equal_var=True"),
        (["run", "small", "grid.n=c(5, 6)"], "Error: grid.n: write a list as [5, 6]"),
        (["run", "small", "grid.n=[]"], "Error: grid.n: the factor has no levels"),
        (["run", "small", "--out", "small.yaml/runs"], "small.yaml is not a folder"),
        (["run", "small", "--out", ""], "--out: expected a name or a path"),
        (["run", "~no-such-user/a.yaml"], "there is no study file"),
        (["functions", "t.test"], "Did you mean 't_test'?"),
        (["run", "small", "grid.n=[5 10]"], "commas between the levels: [5, 10]"),
        (["run", "small", "+grid.d=[t(3)]", "data.x=draw(d, n)"], "`label: t(3)`"),
        (["run", "small", "--seed", "3"], "Write seed=VALUE"),
        (["plan", "small", "--replicates=3"], "Write replicates=VALUE"),
        (["summary", "small", "--seed", "3"], "No such option"),
        (["run", "small", "grid.n=seq(5, 9, 2)"], "write linspace(first, last, count)"),
        (["run", "methods.py"], "a study is a YAML file"),
        (["run", "estimators", "+measures=rmse"], "+ does not add to a list"),
        (["compare", "small"], "NAME~1"),
        (["new", ""], "a name serves as a folder"),
    ],
)
def test_slips_are_explained(cli, arguments, message):
    result = cli(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert [path.name for path in Path().iterdir()] == ["small.yaml"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("measures: bias, mse", "write a list in brackets: [bias, mse]"),
        ("seed:\xa01\ntruth: 0", "Line 8 holds a no-break space"),
    ],
)
def test_slips_in_the_file(cli, write, line, message):
    assert message in cli("run", write("slip.yaml", STUDY + line)).stderr


def test_a_replay_fits_a_narrow_terminal(cli):
    cli("run", "small", "grid.n=30", "methods.m=t_test(x)")
    assert max(map(len, cli("replay", "small").stdout.splitlines())) <= 80


def test_the_schema_accepts_every_study_and_no_mistyped_key(cli):
    cli("new", "mine")
    schema = json.loads(Path("studies/simstudy.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for path in [Path("studies/mine.yaml"), *BUNDLED_STUDIES.glob("*.yaml")]:
        validator.validate(parse_yaml(path.read_text("utf-8"), path.name))
    assert not validator.is_valid({"replicate": 10})
    assert not validator.is_valid({"measures": ["bias", "power"]})
    for measures in ("bias", ["quantile(0.9)", "mean(se)"], "${parameters.m}", None):
        validator.validate({"measures": measures})
    assert not validator.is_valid({"methods": {"m": {"value": "mean(x)", "truht": 0}}})


def test_a_notebook_has_one_bar_and_no_traceback(monkeypatch, recwarn):
    ipython = Mock()
    monkeypatch.setitem(sys.modules, "IPython.display", ipython)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr("simstudy.engine.progress._SECONDS_BETWEEN_DRAWINGS", 1e-12)
    with progress_meter("study", 2, shown=True) as meter:
        meter.advance(1)
    assert ipython.display.call_count == 1
    redrawn, cleared = ipython.display.return_value.update.call_args_list
    assert "50%" in redrawn.args[0]._repr_mimebundle_((), ())["text/plain"]
    assert cleared.args == ({"text/plain": ""},)
    assert not recwarn
    assert simstudy.InputError("a\nb")._render_traceback_() == ["InputError: a", "b"]


def test_a_read_only_folder_is_refused(cli, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # root may write
    result = cli("run", "small")
    assert (result.exit_code, "read-only" in result.stderr) == (2, True)


def test_a_run_named_by_its_file(cli):
    cli("run", "small.yaml")
    assert "Write small" in cli("summary", "small.yaml").stderr


def test_summarize_in_place_of_summary(cli):
    cli("run", "small")
    assert "simstudy summary" in cli("summarize", "small").stderr


@pytest.mark.parametrize("command", ["plan", "run"])
def test_hints_for_methods_that_miss_a_measure(cli, command):
    def shown(measures):
        added = ["+methods.t=t_test(x)", "+methods.high=mean(x) > 1"]
        bare = "methods.m=result(estimate=mean(x), se=1)"
        return " ".join(cli(command, "small", bare, *added, f"measures={measures}").stdout.split())

    assert "rate reads true or false. Add it for high." in shown("rejection")
    assert "No interval or p-value comes from m. wald(" in shown("rejection")
    assert not re.search("Add it|wald", shown("[mean,rate]"))


def test_fields_that_cannot_be_right_get_a_warning():
    mixed_up = {"estimate": 0, "lower": "x[0]", "upper": "x[1]", "p_value": "x[2]"}
    methods = {"m": mixed_up, "tidy": {"lower": 0, "upper": 0, "p_value": 1}}
    rows = simstudy.run("small", {"methods": methods, "replicates": 50}).replicates()
    warnings = rows.warning.astype(object).fillna("")
    assert warnings.str.contains("lower is above").tolist() == list(rows.lower > rows.upper)
    assert warnings.str.contains("outside 0 to 1").tolist() == list(~rows.p_value.between(0, 1))
    assert warnings.any()


def test_the_list_of_runs_marks_those_of_solve(cli):
    cli("run", "small")
    assert "(solve)" not in cli("runs").stdout
    simstudy.solve("small", factor="n", between=(2, 6), target="variance=0.25")
    assert cli("runs").stdout.count("complete (solve)") == 1


def test_a_tilde_means_home(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cli("run", "small", "--out=~/runs")
    assert simstudy.load("small", out="~/runs").folder.parent == tmp_path / "home/runs/small"


def test_overrides_may_be_a_mapping():
    changes = {"replicates": np.int64(4), "grid.n": range(3, 5), "+methods.s": "sd(x)"}
    frame = simstudy.run("small", changes, tag=None).replicates("estimate")
    assert len(frame) == 4 * 2 * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: simstudy.run(None),
        lambda: simstudy.run("small", [10]),
        lambda: simstudy.run("small", {"seed": print}),
        lambda: simstudy.run("small", jobs=0),
        lambda: simstudy.run("small", jobs="2"),
        lambda: simstudy.run("small", out=None),
        lambda: simstudy.run("small", tag=3),
        lambda: simstudy.run("small", shard=(1, 2)),
        lambda: simstudy.load(3),
        lambda: simstudy.summary(3),
        lambda: simstudy.analyze("data.csv", np.mean),
    ],
)
def test_odd_arguments_in_python(call):
    with pytest.raises(simstudy.InputError):
        call()
