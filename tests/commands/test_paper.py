import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
import yaml

import simstudy
from simstudy.commands.paper.requirements import pins
from tests import manual

(STUDY,) = manual.studies("paper")
AWKWARD = r"5% of $x$ & \input{a} #1_b ] <b>"
BARE = {key: value for key, value in STUDY.items() if key != "figures"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    study = STUDY | {"name": "tests", "description": AWKWARD}
    study["methods"] = STUDY["methods"] | {AWKWARD: "t_test(x[x > 1])"}
    return simstudy.run(study, out=tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    return simstudy.paper(run, tmp_path_factory.mktemp("paper"))


def test_the_table_has_the_summary_in_percent(run, folder):
    rows = run.summary.query("shift == 0")
    stored = pd.read_csv(folder / "tables/size.csv")
    assert stored.value.tolist() == pytest.approx(rows.value.tolist(), rel=1e-14)
    text = (folder / "tables/size.tex").read_text("utf-8")
    cells = [(f"{100 * row.value:.1f}", f"{100 * row.mcse:.1f}") for row in rows.itertuples()]
    assert re.findall(r"([\d.]+) \(([\d.]+)\)", text) == cells
    for part in (r"\caption{Type I error}", r"\label{tab:size}", r"$\sigma_{1}$ & Student"):
        assert text.count(part) == 1


def test_the_figure_has_its_width_and_its_notes_in_the_caption(folder):
    pdf = (folder / "figures/power.pdf").read_bytes()
    assert float(re.search(rb"MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.4 * 72)
    assert b"Type3" not in pdf
    caption = (folder / "figures/power.tex").read_text("utf-8")
    assert "Power. 500 replicates. Bands are 95" in caption
    assert "Failed replicates are left out" in caption


def test_the_description_is_complete_and_in_order(run, folder):
    text = (folder / "design.md").read_text("utf-8")
    assert re.findall(r"(?m)^## (\w+)", text) == [
        *("Aims", "Data", "Estimands", "Methods", "Performance"),
        *("Replicates", "Failures", "Software"),
    ]
    assert f"largest {run.summary.mcse.max():.2g}" in text
    assert f"Up to {run.summary.failed.max() / 5:.3g}% of a scenario's replicates" in text
    assert f"numpy {metadata.version('numpy')}" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(folder):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "preview"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_changing_what_is_shown_computes_nothing(cli, write):
    cli("run", write("tests.yaml", yaml.safe_dump(BARE)))
    changed = BARE | {"labels": {"welch": "W", "welsh": "V"}, "tables": {"all": {}}}
    write("tests.yaml", yaml.safe_dump(changed))
    done = cli("paper", "tests", "--study", "tests.yaml")
    assert "name nothing in the run: welsh." in done.stderr
    assert "student & W " in Path("paper/tables/all.tex").read_text("utf-8")
    assert "welch: W" in Path("paper/reproduce/study/study.yaml").read_text("utf-8")
    assert "student  " in cli("run", "tests.yaml").stdout
    assert not any(simstudy.load("tests").record["method_seconds"].values())


def test_edited_files_are_kept_and_stale_ones_go(cli, write):
    cli("run", write("tests.yaml", yaml.safe_dump(BARE)))
    cli("paper", "tests")
    write("tests.yaml", yaml.safe_dump(BARE | {"tables": {"other": {}}}))
    design, notes = write("paper/design.tex", "mine"), write("paper/tables/notes.tex", "mine")
    done = cli("paper", "tests", "--study", "tests.yaml")
    assert (done.exit_code, design.read_text()) == (2, "mine")
    assert "design.tex. Move them, or give --force" in done.stderr
    assert cli("paper", "tests", "--study", "tests.yaml", "--force").exit_code == 0
    assert {path.stem for path in notes.parent.iterdir()} == {"notes", "other"}


def test_the_design_has_the_cases_and_the_author_s_own_functions(tmp_path):
    def centre(x):
        """The middle of the range."""
        return (x.min() + x.max()) / 2

    study = {"cases": [{"n": 4, "m": 9}, {"n": 8, "m": 2}], "data": {"x": "draw(normal(m), n)"}}
    study |= {"methods": {"own": centre}, "replicates": 9, "tables": {"all": {}}}
    folder = simstudy.paper(simstudy.run(study, out=tmp_path, jobs=1), tmp_path / "paper")
    text = (folder / "design.md").read_text("utf-8")
    for part in ("(n, m)**: (4, 9), (8, 2)", "`centre(x=x)`", "centre**: The middle of the range."):
        assert part in text


def test_a_run_of_solve_gives_its_answers(cli, write):
    study = {"grid": {"k": [1]}, "data": {"y": "draw(binomial(k, 0.5))"}, "exact": True}
    study |= {"methods": {"m": "y >= 1"}, "tables": {"none": {"where": "k == 1000"}}}
    write("s.yaml", yaml.safe_dump(study | {"labels": {"k": "Tosses"}}))
    cli("solve", "s.yaml", "--for", "k", "--between", 1, 9, "--target", "rate=0.9")
    assert "Left out, since solve made this run: tables.none" in cli("paper", "s").stderr
    text = Path("paper/tables/solution.tex").read_text("utf-8")
    assert "Method & Tosses & Rate there" in text
    assert "m & 4 & 0.9375" in text  # 1 - 0.5 ** 4


def test_every_mistaken_figure_and_table_is_named(cli, run, write):
    shown = {"figures": {"a": {"facet": "sigm"}}, "tables": {"b": {"method": "welsh"}}}
    done = cli("paper", run.folder, "--study", write("s.yaml", yaml.safe_dump(STUDY | shown)))
    assert re.search(r"(?s)figures\.a: .*mean 'sigma'.*tables\.b: .*mean 'welch'", done.stderr)
    assert not Path("paper").exists()


def test_the_folder_makes_it_all_again_with_code_and_data(cli, write, tmp_path):
    write("own/shift.txt", "2")
    write("own/mine.py", "def moved(x):\n    return x.mean() + float(open('own/shift.txt').read())")
    study = {"python": "own/mine.py", "replicates": 20, "data": {"x": "draw(normal(), 3)"}}
    study |= {"methods": {"m": "moved(x)"}, "tables": {"t": {}}}
    cli("run", write("s.yaml", yaml.safe_dump(study)), "-j", 1)
    cli("paper", "s")
    shutil.rmtree("own")
    again = tmp_path / "paper/reproduce"
    with (again / "summary.csv").open("a") as summary:
        summary.write("a row that no run gives\n")
    done = subprocess.run([sys.executable, again / "make.py", "--here"], capture_output=True)
    assert (done.returncode, b"\n1 of the " in done.stdout) == (1, True), done.stderr
    for name in ("tables/t.tex", "tables/t.csv"):
        assert (again / "remade" / name).read_bytes() == Path("paper", name).read_bytes()


def test_the_requirements_are_pinned_and_simstudy_is_a_file(folder):
    wheel, *others = (folder / "reproduce/requirements.txt").read_text().splitlines()
    names = zipfile.ZipFile(folder / "reproduce" / wheel).namelist()
    assert {"simstudy/__init__.py", "simstudy/render/templates/report.css"} <= set(names)
    assert all(re.fullmatch(r"(?!simstudy=)[\w-]+==[\w.]+", line) for line in others)
    assert f"llvmlite=={metadata.version('llvmlite')}" in others


def test_a_package_from_no_index_is_not_pinned_by_name(write, monkeypatch, tmp_path):
    write("ours-1.dist-info/METADATA", "Name: ours\nVersion: 1\n")
    write("ours-1.dist-info/INSTALLER", "pip")
    write("ours-1.dist-info/direct_url.json", "{}")
    monkeypatch.syspath_prepend(tmp_path)
    indexed, others = pins({"ours": "1", "gone": "2", "numpy": "2.0.1"})
    assert {"gone==2", "ours==1"} <= set(others) - set(indexed)
    assert "numpy==2.0.1" in indexed
