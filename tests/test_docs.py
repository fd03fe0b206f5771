"""The examples of the README and of the pages that belong to no one package."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from simstudy.commands.catalog.text import reference_page
from simstudy.core import registry
from simstudy.language.standalone import evaluate

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_commands(page, cli):
    for line in "".join(blocks(page, "console")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "simstudy":
            result = cli(*arguments)
            assert result.exit_code == 0, (line, result.stderr)


def test_the_tutorial(cli, write):
    page = "docs/tutorial.md"
    own_method, session = blocks(page, "python")
    write("skew.yaml", blocks(page, "yaml")[0])
    write("mine.py", own_method)
    run_commands(page, cli)
    exec(session, names := {})
    assert len(names["p_values"]) == 12 * 2000
    assert len(names["sizes"]) == 6 * 2


def test_the_page_on_expressions(cli, run_study):
    page = "docs/expressions.md"
    for study in blocks(page, "yaml"):
        assert set(run_study(yaml.safe_load(study)).summary.used) == {1000}
    cli("run", "estimators", "replicates=10")
    run_commands(page, cli)


def test_the_function_that_the_architecture_adds(monkeypatch):
    monkeypatch.setitem(registry.FUNCTIONS, "snr", None)  # removed again afterwards
    exec(blocks("docs/architecture.md", "python")[0], {})
    assert evaluate("snr([2, 10], noise=2)").value.data == 9


def test_the_reference_is_current():
    assert (ROOT / "docs/functions.md").read_text("utf-8") == reference_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_real_output(cli, write):
    write("centre.yaml", blocks("README.md", "yaml")[0])
    assert blocks("README.md", "text")[0] in cli("run", "centre.yaml").stdout
    run_commands("README.md", cli)
