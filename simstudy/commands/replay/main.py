"""Making one replicate of a run again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simstudy.commands.common.cell_table import output_name
from simstudy.core.context import Faults
from simstudy.core.counts import FALLBACKS, REJECTED
from simstudy.core.errors import InputError, check_known
from simstudy.core.run_files import STUDY_FILE
from simstudy.core.values import Value
from simstudy.engine.prepare import load_design
from simstudy.language.labelled import unlabelled
from simstudy.store.folder import StoredRun
from simstudy.study.design import Design
from simstudy.study.model import Scenarios
from simstudy.study.outputs import Recorder
from simstudy.study.plain_value import plain_value
from simstudy.study.selection import select

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Step:
    """A line's value in one replicate, as plain Python and NumPy."""

    value: Value
    error: str | None
    warning: str | None
    traceback: str | None


@dataclass(frozen=True, repr=False)
class Replay:
    """One replicate. A method's value maps its fields to numbers, and its key names its target.

    Attributes
    ----------
    data
        The parameters, data and steps. With `require`, its entry counts the rejected draws.
    printed
        What the user's Python printed.
    changed
        The methods whose numbers differ from those that the run stored.
    """

    scenario: str
    replicate: int
    data: dict[str, Step]
    methods: dict[str, Step]
    printed: str
    changed: list[str]

    def __repr__(self) -> str:
        from simstudy.commands.replay.text import replay_text

        return replay_text(self)


def replay_replicate(
    run: StoredRun,
    where: str | None,
    replicate: int,
    methods: Sequence[str] = (),
    debug: bool = False,
) -> Replay:
    scenario = one_scenario(run.layout.scenarios, where)
    if not 0 <= replicate < (count := run.layout.planned[scenario]):
        raise InputError(f"replicate {replicate} is not among 0 to {count - 1}")
    printed: list[str] = []
    with load_design(run.folder / STUDY_FILE, debug=debug, on_output=printed.append) as loaded:
        design, code = loaded
        scope = design.replicate_scope(
            design.scenario_scope(np.array([scenario])), scenario, np.array([replicate])
        )
        data, results, changed = {}, {}, []
        if (screening := scope.screening) is not None:
            rejected = {"rejected draws": float(screening.counts[None, REJECTED][0])}
            data["require"] = _step(rejected, screening, code.traceback_of)
        for name in [*design.study.parameters, *design.study.data, *design.study.steps]:
            value, faults = scope.lookup(name)
            data[name] = _step(plain_value(unlabelled(value)), faults, code.traceback_of)
        for method in _chosen_methods(design, scenario, methods):
            for target, output in Recorder(design, every_field=True).outputs(scope, method).items():
                numbers = {name: float(values[0]) for name, values in output.fields.items()}
                key = output_name(method, target)
                if _differs(run, method, target, scenario, replicate, numbers):
                    changed.append(key)
                numbers |= {} if output.truth is None else {"truth": float(output.truth[0])}
                counted = design.counted(scenario, method)
                if taken := output.faults.totals(counted).get(FALLBACKS, [0])[0]:
                    numbers["fallbacks"] = float(taken)
                results[key] = _step(numbers, output.faults, code.traceback_of)
    described = run.layout.scenarios.describe(scenario)
    return Replay(described, replicate, data, results, "".join(printed), changed)


def one_scenario(scenarios: Scenarios, where: str | None) -> int:
    """The only scenario in which a condition holds."""
    try:
        chosen = np.flatnonzero(select(scenarios, where or "True"))
    except InputError as error:
        raise InputError(f"--where: {error}") from error
    if len(chosen) == 1:
        return int(chosen[0])
    example = scenarios.condition(int(chosen[0]) if len(chosen) else 0)
    raise InputError(f"{len(chosen)} scenarios match. Pick one, as in --where '{example}'")


def _chosen_methods(design: Design, scenario: int, wanted: Sequence[str]) -> Sequence[str]:
    available = design.methods_in(scenario)
    check_known("method in this scenario", wanted, available)
    return wanted or available


def _step(value: Value, faults: Faults, traceback_of: Callable[[str], str | None]) -> Step:
    error, warning = (None if m is None else m[0] for m in (faults.errors, faults.warnings))
    return Step(value, error, warning, error and traceback_of(error))


def _differs(
    run: StoredRun, method: str, target: str, scenario: int, replicate: int, now: dict[str, float]
) -> bool:
    reader, scenarios = run.reader, np.array([scenario])
    if not reader.present(method, scenarios, replicate + 1)[0, -1]:
        return False
    fields = reader.fields(method, target)
    stored = reader.cells(method, target, scenarios, fields, replicate + 1).fields
    pairs = [(stored[name][0, -1], now.get(name, np.nan)) for name in fields]
    return not all(np.isclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True) for a, b in pairs)
