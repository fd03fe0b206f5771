from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import simstudy
from simstudy.measures.variation import REST, SHARED, decompose

GRID = pd.DataFrame(product(range(3), range(4), range(3)), columns=["a", "b", "method"])
IRREGULAR = GRID.query("a + b < 4 and (method < 2 or a > 0)").reset_index(drop=True)


def true_values(cells):
    return (0.10 * cells.a + 0.03 * cells.b**2 + 0.08 * cells.a * (cells.method == 1)).to_numpy()


def regression_shares(cells):
    def explained(terms):
        return (
            smf.ols(f"y ~ {' + '.join(terms)}", cells.astype(str).assign(y=true_values(cells)))
            .fit()
            .rsquared
        )

    mains = ["a", "b", "method"]
    every = [*mains, "a:b", "a:method", "b:method"]
    return {
        term: explained(among) - explained([other for other in among if other != term])
        for term in every
        for among in [mains if term in mains else every]
    }


def shares_of(cells, values, parts):
    levels = {name: cells[name].to_numpy() for name in cells}
    return decompose(values, [(np.arange(len(cells)), parts)], levels, {"a", "b"})


pytestmark = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")


@pytest.mark.parametrize("cells", [GRID, IRREGULAR], ids=["grid", "irregular"])
def test_exact_values_give_the_regressions_shares(cells):
    found = {
        s.term: s.share
        for s in shares_of(cells, true_values(cells), np.zeros((len(cells), 1))).shares
    }
    expected = regression_shares(cells)
    assert_allclose([found[term] for term in expected], list(expected.values()), atol=1e-9)
    assert sum(found.values()) == pytest.approx(1)
    assert (SHARED in found) == (cells is IRREGULAR)


@pytest.mark.parametrize(
    ("cells", "count"), [(GRID, 200), (IRREGULAR, 600)], ids=["grid", "folded"]
)
def test_correlated_error_is_taken_out_and_the_ses_hold(cells, count):
    """Methods share most of their error, which adds about a tenth to the variation."""
    rng, expected, draws = np.random.default_rng(1), regression_shares(cells), 150
    scenario, found = (4 * cells.a + cells.b).to_numpy(), []
    for _ in range(draws):
        noise = rng.normal(size=(12, count))[scenario] + 0.3 * rng.normal(size=(len(cells), count))
        noise *= 0.04 * np.sqrt(count)
        mean = noise.mean(axis=1, keepdims=True)
        parts = (noise - mean) / np.sqrt(count * (count - 1))
        shares = {
            s.term: s for s in shares_of(cells, true_values(cells) + mean[:, 0], parts).shares
        }
        found.append([(shares[term].share, shares[term].mcse) for term in expected])
    share, mcse = np.moveaxis(found, 2, 0)
    truth, spread = np.array(list(expected.values())), share.std(axis=0, ddof=1)
    assert (abs(share.mean(axis=0) - truth) < 4 * spread / np.sqrt(draws)).all()
    ratio = np.sqrt((mcse**2).mean(axis=0)) / spread
    assert_allclose(ratio[truth > 0.01], 1, atol=0.25)
    assert (ratio > 0.75).all()


def test_a_scattered_design_is_not_explained_by_every_factor():
    rng = np.random.default_rng(2)
    cells = pd.DataFrame({"a": rng.permutation(1000), "b": rng.permutation(1000)})
    found = shares_of(cells, (2.0 * cells.a + cells.b).to_numpy(), np.zeros((1000, 1)))
    shares = {s.term: s.share for s in found.shares}
    assert shares["a"] / shares["b"] == pytest.approx(4, rel=0.05)
    assert shares["a:b"] == shares[REST] == 0


STUDY = {
    "replicates": 400,
    "grid": {"idle": [1, 2, 3], "shift": [0, 0.3], "n": [4, 5]},
    "data": {"x": "draw(normal(), n) + 0 * idle + shift"},
    "truth": 0,
    "methods": {"plain": "mean(x)", "doubled": "mean(x) + shift", "centred": "mean(x) - shift"},
}


def test_a_run(run_study, cli):
    run = run_study(STUDY)
    found = simstudy.effects(run, "bias")
    table = found.table.set_index("term")
    # The bias is 0 without a shift, and 0.3 times 1, 2 or 0 with it.
    expected = pd.Series({"shift": 3 / 7, "method": 2 / 7, "shift:method": 2 / 7})
    gaps = table.share - expected.reindex(table.index, fill_value=0)
    assert (abs(gaps) <= 4 * table.mcse).all()
    assert table.share["idle:method"] == table.mcse["idle:method"] == 0  # the data are shared
    assert cli("effects", run.folder, "--measure", "bias", "--format", "csv").stdout.startswith(
        "term,share,mcse,alone\nshift,0.4"
    )
    assert "does not clearly vary" in repr(simstudy.effects(run, "bias", method="centred"))
    for wrong in (["--method", "other"], ["--measure", "coverage"], ["--where", "n == 9"]):
        assert cli("effects", run.folder, *wrong).exit_code == 2
    first = run.plot("overview", measure="bias").axes[0]
    assert first.get_xlabel() == "shift"
    assert f"{table.share['shift']:.0%}" in first.get_title()
