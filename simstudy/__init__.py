"""Statistical simulation studies from one YAML file, with honest Monte Carlo error."""

import importlib
from typing import TYPE_CHECKING

from simstudy.core.errors import InputError, RunError, SimstudyError
from simstudy.usercode.marks import vectorized

if TYPE_CHECKING:
    from simstudy.api.analysis import analyze
    from simstudy.api.comparing import Check, Comparison, Scoreboard, check, compare, reproduce
    from simstudy.api.elsewhere import summarize
    from simstudy.api.planning import Plan, plan
    from simstudy.api.replaying import Replay, replay
    from simstudy.api.runs import Run, load, run, sweep
    from simstudy.api.solving import Solution, solve
    from simstudy.api.tracking import merge, runs, summary, verify

# Loaded on first use, so that `--help` and the user's own modules start quickly.
_MODULE_OF = {
    "Check": "comparing",
    "Comparison": "comparing",
    "Plan": "planning",
    "Replay": "replaying",
    "Run": "runs",
    "Scoreboard": "comparing",
    "Solution": "solving",
    "analyze": "analysis",
    "check": "comparing",
    "compare": "comparing",
    "load": "runs",
    "merge": "tracking",
    "plan": "planning",
    "replay": "replaying",
    "reproduce": "comparing",
    "run": "runs",
    "runs": "tracking",
    "solve": "solving",
    "summarize": "elsewhere",
    "summary": "tracking",
    "sweep": "runs",
    "verify": "tracking",
}

__all__ = [
    "Check",
    "Comparison",
    "InputError",
    "Plan",
    "Replay",
    "Run",
    "RunError",
    "Scoreboard",
    "SimstudyError",
    "Solution",
    "analyze",
    "check",
    "compare",
    "load",
    "merge",
    "plan",
    "replay",
    "reproduce",
    "run",
    "runs",
    "solve",
    "summarize",
    "summary",
    "sweep",
    "vectorized",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
    return getattr(importlib.import_module(f"simstudy.api.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
