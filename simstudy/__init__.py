"""Statistical simulation studies from one YAML file, with honest Monte Carlo error."""

import importlib
from typing import TYPE_CHECKING

from simstudy.core.errors import InputError, RunError, SimstudyError
from simstudy.usercode.marks import vectorized

if TYPE_CHECKING:
    from simstudy.api.analysis import analyze
    from simstudy.api.planning import Plan, plan
    from simstudy.api.runs import Run, load, run
    from simstudy.api.solving import Solution, solve

# Loaded on first use, so that `--help` and the user's own modules start quickly.
_MODULE_OF = {
    "Plan": "planning",
    "Run": "runs",
    "Solution": "solving",
    "analyze": "analysis",
    "load": "runs",
    "plan": "planning",
    "run": "runs",
    "solve": "solving",
}

__all__ = [
    "InputError",
    "Plan",
    "Run",
    "RunError",
    "SimstudyError",
    "Solution",
    "analyze",
    "load",
    "plan",
    "run",
    "solve",
    "vectorized",
]


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simstudy.api.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
