"""Solving a study for one factor."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.commands.common.arguments import Overrides, override_texts, python_names
from simstudy.commands.run.api import Run
from simstudy.commands.solve import solution
from simstudy.commands.solve.main import solve_study
from simstudy.commands.solve.text import point_columns, solution_columns, solution_display
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options
from simstudy.engine.prepare import StudySource
from simstudy.render.tables.printing import table_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Solution(solution.Solution):
    """The answers, and the `run` near them."""

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each remaining scenario, method and target."""
        import pandas as pd

        return pd.DataFrame(solution_columns(self))

    @property
    def points(self) -> "pd.DataFrame":
        """The measure at every value that was tried."""
        import pandas as pd

        return pd.DataFrame(point_columns(self))

    def plot(self) -> "Figure":
        """The measure at every value that was tried, with the target and the answers."""
        from simstudy.commands.solve.plot import solution_figure

        return solution_figure(self)

    def __repr__(self) -> str:
        return table_text({}, "table", solution_display(self)).rstrip()


def solve(
    study: StudySource,
    overrides: Overrides = (),
    *,
    factor: str,
    between: tuple[float, float],
    target: str | Mapping[str, float],
    whole: bool | None = None,
    out: str | Path = "outputs",
    jobs: int | None = None,
    progress: bool = True,
) -> Solution:
    """Find the value of a factor or a parameter at which a measure reaches a target.

    Examples
    --------
    >>> simstudy.solve("correlation_power", factor="n", between=(5, 500), target="rejection=0.9")
    """
    if not isinstance(target, str):
        if len(target) != 1:
            raise InputError(f"target: give one measure, not {len(target)}")
        (target,) = (f"{name}={goal}" for name, goal in target.items())
    listed = override_texts(overrides)
    options = Options(given_path("out", out), jobs, progress, command=["simstudy.solve"])
    with python_names({"for": "factor"}):
        found = solve_study(study, listed, factor, between, target, whole, options)
    return Solution(Run(found.run.folder), found.question, found.answers)
