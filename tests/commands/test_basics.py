import io
import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest

import simstudy
from simstudy.commands.main import main
from simstudy.core.bundled import BUNDLED_GROUPS


def test_new_run_and_summary(cli):
    assert cli("new", "mine").exit_code == 0
    assert cli("new", "mine").exit_code == 2
    assert "mine" in cli("studies").stdout
    ran = cli("run", "mine", "replicates=50", "grid.n=5,6", "grid.noise=heavy", "--format", "csv")
    assert ran.exit_code == 0
    assert cli("summary", "mine", "--format", "csv").stdout == ran.stdout
    printed = pd.read_csv(io.StringIO(ran.stdout))
    assert printed.value.tolist() == pytest.approx(simstudy.load("mine").summary.value, rel=1e-14)
    assert (set(printed.n), set(printed.noise), set(printed.used)) == ({5, 6}, {"heavy"}, {50})


def test_bad_input_exits_2_and_leaves_nothing(cli):
    result = cli("run", "estimators", "replicats=5")
    assert result.exit_code == 2
    assert "Did you mean 'replicates'?" in result.stderr
    assert not Path("outputs").exists()


def test_replay_shows_the_data_and_the_users_traceback(cli, write):
    write("mine.py", "def picky(x):\n    assert x[0] < 0, 'positive'\n    return x[0]\n")
    write(
        "picky.yaml",
        """
        replicates: 20
        python: mine.py
        grid: {n: [2, 3]}
        data: {x: "draw(normal(), n)"}
        methods: {picky: picky(x), first: "x[0]"}
        """,
    )
    cli("run", "picky.yaml")
    frame = simstudy.load("picky").replicates().query("n == 3")
    replicate = frame[frame.error.notna()].replicate.iloc[0]
    first = frame[(frame.method == "first") & (frame.replicate == replicate)].estimate.item()
    shown = cli("replay", "picky", "--where", "n == 3", "--replicate", replicate).stdout
    assert f"first: estimate={first:.10g}" in shown
    assert "assert x[0] < 0" in shown
    assert "differ" not in shown
    assert "--where 'n == 2'" in cli("replay", "picky").stderr


def test_functions_lists_and_explains(cli):
    assert "wilcoxon_test" in cli("functions").stdout
    assert "t_test(x, y=None, mu=0, paired=False" in cli("functions", "t_test").stdout
    assert "The measure coverage" in cli("functions", "coverage").stdout
    assert "Did you mean 't_test'?" in cli("functions", "ttest").stderr


GROUP_OPTIONS = [f"{path.parent.name}={path.stem}" for path in BUNDLED_GROUPS.glob("*/*.yaml")]


@pytest.mark.parametrize("option", sorted(o for o in GROUP_OPTIONS if not o.startswith("backend")))
def test_every_bundled_group_runs(run_study, write, option):
    study = write(
        "base.yaml",
        """
        grid:
          noise: {plain: normal()}
        data:
          x: draw(noise, 12)
          y: draw(noise, 12)
          group: arange(12) % 3
          n: 12
          successes: draw(binomial(12, 0.5))
        methods: {own: mean(x)}
        """,
    )
    assert run_study(study, option, "replicates=20").summary.used.min() > 10


def test_a_run_imports_no_heavy_library(tmp_path):
    script = (
        "import sys; from simstudy.commands.main import main\n"
        "assert 'numpy' not in sys.modules\n"
        "main(['run', 'estimators', 'replicates=10'], standalone_mode=False)\n"
        "print(sorted({'pandas', 'scipy.special', 'matplotlib', 'hydra'} & sys.modules.keys()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "[]"


SINGLE_OPTIONS = [
    (name, option.opts[0], 0 if option.is_flag else option.nargs)
    for name, command in main.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and not option.multiple
]


@pytest.mark.parametrize(("command", "option", "values"), SINGLE_OPTIONS)
def test_no_repeated_option_is_dropped(cli, command, option, values):
    found = cli(command, option, *["1"] * values, option, *["2"] * values)
    assert found.exit_code == 2
    assert "is given 2 times" in found.output
