"""R functions in whole studies: reuse, the run's folder, backends and the other commands."""

import subprocess
from pathlib import Path

import pandas as pd
import pytest

import simstudy
from simstudy.providers.r.language import find_rscript
from tests.providers.r.installed import require_r

METHODS = """\
source("R/helpers.R")
shifted <- function(x) mean(x) + shift() + rnorm(1)  # a comment
other <- function(x) if (x[1] > 1) stop("too large") else median(x)
"""
STUDY = """\
r: R/methods.R
replicates: 20
data: {x: "draw(normal(), 5)"}
methods: {shifted: shifted(x), other: other(x)}
measures: [mean]
"""


@pytest.fixture(autouse=True)
def study(cli, write):
    require_r()
    write("study.yaml", STUDY)
    write("R/methods.R", METHODS)
    write("R/helpers.R", "shift <- function() read.csv('tuning.csv')$shift")
    write("tuning.csv", "shift\n1\n")


def run(cli, *options):
    result = cli("run", "study.yaml", "-j", 1, *options)
    assert result.exit_code == 0, result.output
    return result.stderr


def estimates():
    return simstudy.load("study").replicates().set_index("method").estimate


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def test_only_what_an_edit_reaches_is_computed_again(cli):
    run(cli)
    first = estimates()
    edit("R/methods.R", "a comment", "another")
    edit("R/methods.R", "median", "max")
    assert "Reused 20 results of shifted from" in run(cli)
    compared = cli("compare", *sorted(Path("outputs/study").glob("2*"))).output
    assert all(part in compared for part in ("methods.R:3", "median(x)", "max(x)"))
    edit("tuning.csv", "1", "3")
    run(cli)
    assert estimates()["shifted"].to_numpy() == pytest.approx(first["shifted"].to_numpy() + 2)


def test_a_run_is_replayed_and_verified_from_its_own_folder(cli, monkeypatch):
    run(cli)
    stored = simstudy.load("study")
    folder, rows = stored.folder.resolve(), stored.replicates()
    for name in ("R/methods.R", "R/helpers.R", "tuning.csv"):
        Path(name).unlink()
    monkeypatch.chdir("R")
    assert cli("verify", folder, "--all").exit_code == 0
    failed = rows[rows.error.notna()].replicate.iloc[0]
    assert 'stop("too large")' in cli("replay", folder, "--replicate", failed).output


def test_processes_give_the_same_numbers(run_study):
    here = run_study("study.yaml", jobs=1).replicates()
    there = run_study("study.yaml", backend="processes", jobs=2).replicates()
    pd.testing.assert_frame_equal(here, there, check_exact=True)


def test_a_variable_counts_but_is_not_stored(cli, write, monkeypatch):
    write("R/helpers.R", "shift <- function() nchar(Sys.getenv('SHIFT'))")
    monkeypatch.setenv("SHIFT", "a secret")
    run(cli)
    first = estimates()["shifted"].to_numpy()
    monkeypatch.setenv("SHIFT", "a secret too")
    run(cli)
    assert estimates()["shifted"].to_numpy() == pytest.approx(first + 4)
    files = [path for path in Path("outputs").rglob("*") if path.is_file()]
    assert not [path for path in files if b"a secret" in path.read_bytes()]


def test_a_package_counts_by_its_content(cli, write, monkeypatch):
    def install(body):
        write("mine/R/code.R", f"amount <- function() {body}")
        quickly = "c('--no-test-load', '--no-help', '--no-byte-compile')"
        code = f"install.packages('mine', 'library', NULL, type='source', INSTALL_opts={quickly})"
        subprocess.run([find_rscript(), "-e", code], check=True, capture_output=True)

    fields = dict.fromkeys(["Title", "Description", "License", "Author"], "None")
    lines = [
        "Package: mine",
        "Version: 1.0",
        "Maintainer: None <none@example.org>",
        *map(": ".join, fields.items()),
        "",
    ]
    write("mine/DESCRIPTION", "\n".join(lines))
    write("mine/NAMESPACE", "export(amount)\n")
    write("R/helpers.R", "shift <- function() mine::amount()")
    Path("library").mkdir()
    monkeypatch.setenv("R_LIBS", str(Path("library").resolve()))
    install("1")
    run(cli)
    install("if (FALSE) 2 else 1")
    assert "Reused" not in run(cli)


def test_a_subprocess_is_trusted_only_with_depends(cli, write):
    write("R/helpers.R", "shift <- function() length(system2('hostname', stdout = TRUE))")
    assert "shifted starts a subprocess" in run(cli, "replicates=2")
    assert "Reused 2 results of other from" in run(cli, "replicates=2")


def test_analyze(cli, write):
    write("data.csv", "x\n1\n2\n9\n")
    write("mine.R", "middle <- function(x) median(x)")
    printed = cli("analyze", "data.csv", "middle(x) + 0.25", "--r", "mine.R").stdout
    assert "2.25" in printed.splitlines()[-1]
