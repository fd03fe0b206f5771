"""The examples of the README and of the pages that belong to no one package."""

import importlib
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import yaml
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

import simstudy
from simstudy.commands.catalog.text import reference_page
from simstudy.core import registry
from simstudy.language.standalone import evaluate
from tests.manual import DOCS, ROOT, blocks, commands, sections, succeed, text

PAGES = [*ROOT.glob("*.md"), *sorted(DOCS.glob("*.md"))]


def test_the_tutorial(cli, write):
    page = "tutorial"
    own_method, session = blocks(page, "python")
    write("skew.yaml", blocks(page, "yaml")[0])
    write("mine.py", own_method)
    succeed(cli, *commands(page))
    exec(session, names := {})
    assert len(names["p_values"]) == 12 * 2000
    assert len(names["sizes"]) == 6 * 2


def test_the_page_on_expressions(cli, run_study):
    page = "expressions"
    for study in blocks(page, "yaml"):
        assert set(run_study(yaml.safe_load(study)).summary.used) == {1000}
    cli("run", "estimators", "replicates=10")
    succeed(cli, *commands(page))


def test_the_function_that_the_architecture_adds(monkeypatch):
    monkeypatch.setitem(registry.FUNCTIONS, "snr", None)  # removed again afterwards
    exec(blocks("architecture", "python")[0], {})
    assert evaluate("snr([2, 10], noise=2)").value.data == 9


def test_the_model_that_the_architecture_adds(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.FUNCTIONS, "gls", None)
    (file := tmp_path / "gls.py").write_text(blocks("architecture#adding-a-model", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module(file.stem)
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    found = simstudy.analyze(pd.DataFrame({"x": x, "y": y}), 'gls("y ~ x", rho=0.5)').table
    expected = sm.GLS(y, sm.add_constant(x), toeplitz(0.5 ** np.arange(20))).fit()
    assert_allclose(
        found[["estimate", "se", "p_value"]].T, [expected.params, expected.bse, expected.pvalues]
    )


def test_the_architecture_lists_the_layers_in_order():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"][
        "importlinter"
    ]["contracts"]
    assert re.findall(r"^\| `(\w+)` \|", text("architecture"), re.M) == contract["layers"][::-1]


def test_the_scoreboard_has_every_published_table():
    board = blocks("published#the-scoreboard")[0]
    names = sorted(table.stem for table in ROOT.glob("studies/references/*.csv"))
    assert re.findall(r"^(\w+) .* reproduced$", board, re.M) == names
    assert f"[{len(names)} bundled studies]" in text("README")


def test_the_reference_is_current():
    assert (DOCS / "functions.md").read_text("utf-8") == reference_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in sections(target.read_text("utf-8")), (file, anchor)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_readme_shows_real_output(cli, write):
    write("trial.yaml", blocks("README", "yaml")[0])
    assert blocks("README", "text")[0] in cli("run", "trial.yaml").stdout
    succeed(cli, *(each + ["replicates=100"] * (each[0] == "run") for each in commands("README")))
