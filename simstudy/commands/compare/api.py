"""Comparing runs, or methods, with each other."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.commands.common.arguments import texts
from simstudy.commands.compare.main import Comparison, compare_methods, compare_runs
from simstudy.commands.run.api import RunName, load
from simstudy.core.errors import InputError


def compare(
    a: RunName,
    b: RunName | None = None,
    *,
    methods: Sequence[str] | None = None,
    measures: Sequence[str] | str | None = None,
    out: str | Path = "outputs",
) -> Comparison:
    """Compare two runs, or two `methods` of one run. Differences are B minus A.

    Examples
    --------
    >>> simstudy.compare("estimators~1", "estimators").changed
    >>> simstudy.compare("estimators", methods=["mean", "median"]).table
    """
    named = texts("measures", measures)
    if b is not None and not methods:
        return compare_runs(load(a, out=out), load(b, out=out), named)
    if b is None and methods and len(methods) == 2 and not isinstance(methods, str):
        return compare_methods(load(a, out=out), methods[0], methods[1], named)
    raise InputError(
        "give two runs, or one run and two methods. "
        "NAME~1 is the run before a study's latest, and --methods A B names methods"
    )
