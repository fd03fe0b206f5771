import html
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import simstudy

HOSTILE = "</td><script>document.title='ran'</script><img src=x>"
STUDY = {
    "description": f"Aims {HOSTILE} {{{{ 7 * 7 }}}}",
    "replicates": 200,
    "grid": {"n": [9, 100, 3], "kind": [HOSTILE, "plain"]},
    "data": {"x": "draw(normal(), n)"},
    "truth": 0,
    "methods": {"t": "t_test(x)", HOSTILE: "t_test(x[x > 0])"},
    "measures": ["width", "coverage"],
}
# Does what a reader would, and leaves what was seen in the page.
READER = """<script>
const figure = document.querySelector("figure.table"), seen = {};
const column = (i) => [...figure.querySelector("tbody").rows]
  .filter((row) => row.offsetParent).map((row) => parseFloat(row.cells[i].textContent));
const headings = figure.querySelectorAll("th button"), input = figure.querySelector("input");
headings[0].click(); seen.up = column(0);
headings[0].click(); seen.down = column(0);
headings[2].click(); seen.widths = column(2);
for (const text of ["n >= 9 PLAIN", "n=3", "absent"]) {
  input.value = text; input.dispatchEvent(new Event("input")); seen[text] = column(0);
}
seen.title = document.title;
addEventListener("load", () => {
  seen.pictures = [...document.images].map((image) => image.naturalWidth > 0);
  document.body.textContent = JSON.stringify(seen);
});
</script></body>"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="module")
def page(run):
    return run.report().read_text(encoding="utf-8")


def test_the_design_comes_in_ademp_order(page):
    assert re.findall("<h3>(.*)</h3>", page)[:5] == [
        "Aims",
        "Data-generating mechanisms",
        "Estimands",
        "Methods",
        "Performance measures",
    ]
    assert "not enough observations" in page


def test_the_page_is_self_contained_and_text_stays_text(page):
    assert HOSTILE not in page
    assert STUDY["description"] in html.unescape(page)
    links = re.findall(r'<[^<>]*(?:src|href)="([^"]*)"', page)
    assert all(link.startswith(("#", "data:")) for link in links)


def test_the_command_and_the_study_text_reproduce_the_run(cli, run, page, write, monkeypatch):
    *_, command, study = map(html.unescape, re.findall("<pre>(.*?)</pre>", page, re.DOTALL))
    monkeypatch.chdir(run.folder.parents[2])
    assert cli(*shlex.split(command)[1:]).exit_code == 0
    pd.testing.assert_frame_equal(simstudy.load(run.name).summary, run.summary)
    again = simstudy.run(write("study.yaml", study), out="elsewhere")
    pd.testing.assert_frame_equal(again.summary, run.summary)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_tables_sort_and_filter_in_a_browser(page, write, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}"]
    command += [write("page.html", page.replace("</body>", READER)).as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["up"] == seen["down"][::-1] == [3, 3, 9, 9, 100, 100]
    assert seen["widths"] == sorted(seen["widths"])
    assert (seen["n >= 9 PLAIN"], seen["n=3"], seen["absent"]) == ([100, 9], [3, 3], [])
    assert seen["title"] == "study: a simulation study"
    assert set(seen["pictures"]) == {True}


def test_a_large_grid_with_long_labels_stays_small(run_study):
    study = {
        "replicates": 2,
        "grid": {"label": ["a" * 3000, "b" * 3000], "n": "range(2, 1002)"},
        "data": {"x": "draw(normal())"},
        "methods": {"value": "x"},
        "measures": ["mean"],
    }
    path = run_study(study).report()
    assert path.stat().st_size < 5_000_000
    assert re.search(r"This shows [\d,]+ of 2,000 scenarios", path.read_text(encoding="utf-8"))


def test_no_other_kind_of_file_is_overwritten(cli, run):
    result = cli("report", run.folder, "--to", run.folder / "study.yaml")
    assert result.exit_code == 2
    assert "HTML" in result.stderr


def test_several_runs_are_compared_with_the_first(cli, run, run_study):
    shifted = run_study(STUDY, "truth=1")
    assert cli("report", run.folder, shifted.folder, "--to", "new/both.html").exit_code == 0
    page = Path("new/both.html").read_text(encoding="utf-8")
    changed = simstudy.compare(run, shifted).table["changed"].sum()
    assert changed > 0
    assert re.search(rf"<p>{changed} of \d+ shared cells changed", page)
    assert page.count("<h3>Aims</h3>") == 2
    assert HOSTILE not in page


@pytest.mark.parametrize(
    ("row", "verdict"),
    [("t,0.95", "Reproduced"), ("t,0.5", "Not reproduced"), ("u,1", "The run could not be")],
)
def test_the_check_gives_its_verdict(run_study, write, row, verdict):
    file = write("paper.csv", f"measure,method,value\ncoverage,{row}\n")
    reference = {"file": str(file), "source": HOSTILE}
    study = STUDY | {"grid": {"n": [9]}, "replicates": 2000, "reference": reference}
    page = run_study(study).report().read_text(encoding="utf-8")
    assert f"<p>{verdict}" in page
    assert HOSTILE not in page


@pytest.mark.parametrize(("command", "name"), [("report", "a.html"), ("plot", "a.png")])
def test_a_path_that_cannot_be_written_is_bad_input(cli, run, write, command, name):
    result = cli(command, run.folder, "--to", write("file", "") / name)
    assert result.exit_code == 2
    assert "is a file, not a folder" in result.stderr


def test_the_page_names_neither_the_machine_nor_its_folders(cli, tmp_path, monkeypatch):
    (home := tmp_path / "Private Name").mkdir()
    (home / "x.csv").write_text("x\n1\n2\n")
    (home / "paper.csv").write_text("absent\n1\n")
    (home / "mine.py").write_text("def read(x):\n    open(__file__ + '.absent')\n")
    study = {
        "replicates": 5,
        "python": [str(home / "mine.py")],
        "data": {"x": "draw(normal())"},
        "methods": {"value": "x", "fails": "read(x) if x > 0 else x"},
        "reference": {"file": str(home / "paper.csv")},
    }
    (home / "s.yaml").write_text(json.dumps(study))
    words = ["run", str(home / "s.yaml"), f"+datasets.d={home / 'x.csv'}"]
    monkeypatch.setattr("sys.argv", ["simstudy", *words])
    for host in ("secret-one", "secret-two"):
        monkeypatch.setattr("platform.node", lambda host=host: host)
        assert cli(*words, "--fresh").exit_code == 0
    assert cli("report", "s~1", "s", "--to", "page.html").exit_code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "mine.py.absent" in page
    assert not [word for word in ("secret-", "Private", " Name", tmp_path.name) if word in page]
