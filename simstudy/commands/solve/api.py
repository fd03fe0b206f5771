"""Solving a study for one factor."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from simstudy.commands.common.arguments import Overrides, override_texts, python_names
from simstudy.commands.run.api import Run
from simstudy.commands.solve.main import solve_study
from simstudy.commands.solve.solution import Solution
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options
from simstudy.engine.prepare import StudySource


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
    return replace(found, run=Run(found.run.folder))
