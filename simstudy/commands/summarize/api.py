"""Summarising results that another program made."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from simstudy.commands.common.arguments import texts
from simstudy.commands.run.api import Run
from simstudy.commands.summarize.columns import Source
from simstudy.commands.summarize.main import ImportOptions, import_results
from simstudy.core.errors import naming
from simstudy.core.paths import given_path
from simstudy.study.plain import plain
from simstudy.tables.load import load_frame

Given: TypeAlias = Source | Sequence[Source] | None


def summarize(
    results: str | Path | pd.DataFrame,
    *,
    estimate: Given = None,
    se: Given = None,
    truth: Given = None,
    method: str | Sequence[str] | None = None,
    by: Sequence[str] | str = (),
    replicate: str | Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    lower: Given = None,
    upper: Given = None,
    p_value: Given = None,
    df: Given = None,
    measures: Sequence[str] | str = (),
    baseline: str | None = None,
    null: float = 0.0,
    significance: float = 0.05,
    confidence: float = 0.95,
    out: str | Path | None = None,
) -> Run:
    """Apply the measures to a table with a row for each replicate and method.

    The table is a DataFrame or a data file. `estimate` to `df` name its columns, by default those
    of the same name, or are numbers or expressions such as `"sqrt(var)"`. Several estimates are a
    method each. `truth` may map each target or method to its own. Intervals, and p-values for
    `null`, are made from `se` and `df` where the table has none.

    The result is a run, so `.summary`, `compare` and `check` work. To keep it, give `out`.

    Examples
    --------
    >>> simstudy.summarize("estimates.dta", estimate="b", truth=0.5, replicate="dataset").summary
    """
    columns: dict[str, Given] = {
        "estimate": estimate,
        "se": se,
        "truth": truth,
        "df": df,
        "p_value": p_value,
        "lower": lower,
        "upper": upper,
        "method": method,
        "replicate": replicate,
        "target": target,
    }
    by, measures = texts("by", by), texts("measures", measures)
    sources = {role: _listed(given) for role, given in columns.items()}
    options = ImportOptions(sources, by, measures, baseline, null, significance, confidence)
    frame = load_frame(results)
    name = "results" if isinstance(results, pd.DataFrame) else Path(results).stem
    folder = given_path("out", tempfile.mkdtemp(prefix="simstudy-") if out is None else out)
    owner: object = options
    try:
        with naming(name if isinstance(results, pd.DataFrame) else results):
            owner = run = Run(import_results(frame, options, folder, name).folder)
    finally:
        if out is None:
            weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return run


def _listed(given: Given) -> list[Source]:
    """An option's sources as a list of plain values, which the run can record."""
    if given is None:
        return []
    listed: Any = plain(given)
    return listed if isinstance(listed, list) else [listed]
