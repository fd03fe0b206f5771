"""Statistical simulation studies from one YAML file, with honest Monte Carlo error."""

import importlib
from typing import TYPE_CHECKING

from simstudy.core.errors import InputError, RunError, SimstudyError
from simstudy.providers.python.marks import compiled, measure, vectorized

if TYPE_CHECKING:
    from simstudy.commands.analyze.api import analyze
    from simstudy.commands.check.api import check, reproduce
    from simstudy.commands.check.main import Check
    from simstudy.commands.check.reproduce import Scoreboard
    from simstudy.commands.compare.api import compare
    from simstudy.commands.compare.main import Comparison
    from simstudy.commands.effects.api import effects
    from simstudy.commands.effects.main import Effects
    from simstudy.commands.export.api import export
    from simstudy.commands.export.main import Export
    from simstudy.commands.history.api import history
    from simstudy.commands.history.main import History
    from simstudy.commands.paper.api import paper
    from simstudy.commands.plan.api import plan
    from simstudy.commands.plan.main import Plan
    from simstudy.commands.plot.api import plot
    from simstudy.commands.replay.api import replay
    from simstudy.commands.replay.main import Replay
    from simstudy.commands.run.api import Run, load, run, sweep
    from simstudy.commands.solve.api import solve
    from simstudy.commands.solve.solution import Solution
    from simstudy.commands.summarize.api import summarize
    from simstudy.commands.tracking.api import merge, runs, summary, verify

# Loaded on first use, so that `--help` and the user's own modules start quickly.
_MODULE_OF = {
    "Check": "check",
    "Comparison": "compare",
    "Effects": "effects",
    "Export": "export",
    "History": "history",
    "Plan": "plan",
    "Replay": "replay",
    "Run": "run",
    "Scoreboard": "check",
    "Solution": "solve",
    "analyze": "analyze",
    "check": "check",
    "compare": "compare",
    "effects": "effects",
    "export": "export",
    "history": "history",
    "load": "run",
    "merge": "tracking",
    "paper": "paper",
    "plan": "plan",
    "plot": "plot",
    "replay": "replay",
    "reproduce": "check",
    "run": "run",
    "runs": "tracking",
    "solve": "solve",
    "summarize": "summarize",
    "summary": "tracking",
    "sweep": "run",
    "verify": "tracking",
}

__all__ = [
    "Check",
    "Comparison",
    "Effects",
    "Export",
    "History",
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
    "compiled",
    "effects",
    "export",
    "history",
    "load",
    "measure",
    "merge",
    "paper",
    "plan",
    "plot",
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
    return getattr(importlib.import_module(f"simstudy.commands.{_MODULE_OF[name]}.api"), name)


def __dir__() -> list[str]:
    return __all__
