"""Other tools get the right answers from a run's Parquet files."""

import shutil
import subprocess

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import simstudy
from simstudy.store.block import Block, Ranges
from simstudy.store.parts import write_part

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # about fastparquet

STUDY = {
    "replicates": 300,
    "grid": {"n": [2, 5], "kind": ["a"], "flag": [True, False]},
    "data": {"x": "draw(bernoulli(0.6), n)"},
    "methods": {"t": "t_test(x)", "average": "mean(x)"},  # the test fails on constant data
    "measures": ["rejection", "mean"],
}
FIGURES = "mean(d$p_value < 0.05, na.rm = TRUE), sum(is.na(d$p_value) & !is.nan(d$p_value)), "
FIGURES += "sum(d$replicate * d$n)"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return simstudy.run(STUDY, out=tmp_path_factory.mktemp("outputs"), jobs=1)


@pytest.fixture(scope="module")
def expected(run):
    """The share rejected, the missing p-values, and a sum that needs each replicate's number."""
    cells = run.summary.query("measure == 'rejection'")
    assert cells.failed.sum() > 100
    share = np.average(cells.value, weights=cells.used)
    return pytest.approx([share, 1200 + cells.failed.sum(), 4 * 7 * sum(range(300))])


def by_pandas(folder, engine):
    d = pd.concat(pd.read_parquet(part, engine=engine) for part in folder.glob("*.parquet"))
    return (
        (d.p_value.dropna() < 0.05).mean(),
        d.p_value.isna().sum(),
        (d.replicate * d.n * d.flag).sum() * 2,
    )


def by_arrow(folder):
    d = pq.read_table(folder)
    share, total = pc.mean(pc.less(d["p_value"], 0.05)), pc.sum(pc.multiply(d["replicate"], d["n"]))
    return share.as_py(), d["p_value"].null_count, total.as_py()


def by_duckdb(folder):
    figures = "avg((p_value < 0.05)::int), count(*) - count(p_value), sum(replicate * n)"
    return duckdb.read_parquet(str(folder / "*.parquet")).aggregate(figures).fetchall()[0]


def by_polars(folder):
    d = pl.read_parquet(folder)
    return (d["p_value"] < 0.05).mean(), d["p_value"].null_count(), (d["replicate"] * d["n"]).sum()


READERS = {
    "pandas": lambda folder: by_pandas(folder, "pyarrow"),
    "fastparquet": lambda folder: by_pandas(folder, "fastparquet"),
    "arrow": by_arrow,
    "duckdb": by_duckdb,
    "polars": by_polars,
}


@pytest.mark.parametrize("reader", READERS)
def test_in_python(run, expected, reader):
    assert list(READERS[reader](run.folder / "replicates")) == expected


@pytest.mark.parametrize("package", ["arrow", "nanoparquet"])
def test_in_r(run, expected, package):
    if not (rscript := shutil.which("Rscript")):
        pytest.skip("needs R")
    script = (
        f"if (!requireNamespace('{package}', quietly = TRUE)) quit(); "
        f"d <- do.call(rbind, lapply(Sys.glob('*.parquet'), {package}::read_parquet)); "
        f"cat({FIGURES})"
    )
    folder = run.folder / "replicates"
    if not (printed := subprocess.check_output([rscript, "-e", script], cwd=folder, text=True)):
        pytest.skip(f"needs R's {package}")
    assert list(map(float, printed.split())) == expected


def test_a_missing_figure_of_the_summary_is_null(run_study):
    run = run_study(STUDY | {"replicates": 1})
    mcse = pl.read_parquet(run.folder / "summary.parquet")["mcse"]
    assert mcse.null_count() == run.summary.mcse.isna().sum() > 0
    assert not mcse.is_nan().any()


def test_large_replicate_numbers(run, tmp_path):
    ranges = Ranges(np.array([0, 1, 2]), np.array([0, 999_999_000, 5]), np.full(3, 200))
    write_part(tmp_path / "part", [Block("t", "", ranges, {})], run.layout, [], run.id)
    found = pd.read_parquet(tmp_path / "part", engine="fastparquet")
    assert found.replicate.tolist() == ranges.replicates().tolist()
