"""Drawing one run, or the measures of several."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from simstudy.commands.common.arguments import python_names
from simstudy.commands.common.runs import RunNames, open_runs, stack_runs
from simstudy.commands.plot import main


def plot(
    runs: RunNames, kind: str | None = None, *, out: str | Path = "outputs", **options: Any
) -> Figure:
    """As `Run.plot`. Over several runs, or a tag that several have, their overrides are factors.

    Examples
    --------
    >>> simstudy.plot(simstudy.sweep("estimators", "seed=1,2,3"), measure="bias", x="seed")
    """
    with python_names():
        return main.plot(stack_runs(open_runs(runs, out)), kind, **options)
