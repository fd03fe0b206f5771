"""What a study will do and cost, and how many replicates it needs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from simstudy.commands.common.cell_table import output_name
from simstudy.commands.common.trial import pieces, try_span
from simstudy.commands.plan.cost import Cost, estimate_cost
from simstudy.commands.plan.precision import Goal, Noise, for_noise, for_rate, noises, noisiest
from simstudy.core.errors import InputError, Problems
from simstudy.engine.capacity import default_jobs
from simstudy.engine.prepare import Prepared, StudySource, prepare
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.library.resampling.roles import ResamplingCall, describe_resampling
from simstudy.measures.goals import Asked, Finder, lacking, measure_values
from simstudy.measures.registry import Measure, usual_measures
from simstudy.render.tables.printing import table_text
from simstudy.store.layout import Layout
from simstudy.study.design import Design
from simstudy.study.model import Study

if TYPE_CHECKING:
    import pandas as pd

_PILOT_SECONDS = 3.0
_FEWEST_IN_PILOT, _MOST_IN_PILOT = 100, 10_000
_FEWEST_SCENARIOS = 8
_CELLS_EXAMINED = 10


@dataclass(frozen=True)
class Need:
    """The replicates that one goal takes. `basis` names the guess, or the deciding cell."""

    measure: str
    goal: str
    size: float
    replicates: int
    seconds: float
    bytes: int
    basis: str


@dataclass(frozen=True, repr=False)
class Plan:
    """`rows` counts the replicates, or the outcomes, of all scenarios together."""

    study: Study
    rows: int
    method_scenarios: Mapping[str, int]
    measures: Sequence[Measure]
    cost: Cost
    resampling: Sequence[tuple[str, ResamplingCall]]
    needs: Sequence[Need]
    notes: Sequence[str]

    @property
    def table(self) -> "pd.DataFrame":
        """Replicates, seconds and bytes: for the study as written, then for each goal."""
        import pandas as pd

        from simstudy.commands.plan.text import plan_columns

        return pd.DataFrame(plan_columns(self))

    @property
    def replicates(self) -> int:
        """The replicates that meet every goal. Without goals, the study's own."""
        return max((need.replicates for need in self.needs), default=self.study.replicates)

    def __repr__(self) -> str:
        from simstudy.commands.plan.text import plan_displays

        return table_text({}, "table", plan_displays(self)).rstrip()


def plan_study(
    source: StudySource,
    overrides: Sequence[str] = (),
    mcse: Asked = (),
    width: Asked = (),
    guess: Asked = (),
    jobs: int | None = None,
) -> Plan:
    """Validate a study and time a little of it. Nothing is kept on disk."""
    with prepare(source, overrides) as prepared:
        design = prepared.design
        cost = estimate_cost(prepared, min(jobs or default_jobs(), default_jobs()))
        measures = _measures(design, cost)
        goals, guesses = _goals(mcse, width, guess, [m.name for m in measures], design.measure)
        notes: list[str] = []
        if design.study.exact and goals:
            goals, notes = [], ["An exact study has no Monte Carlo error, and needs no replicates."]
        needs = [_need(prepared, cost, goal, guesses.get(goal.measure), notes) for goal in goals]
        return Plan(
            design.study,
            sum(span.rows for span in prepared.spans()),
            {name: int(applies.sum()) for name, applies in design.applies.items()},
            measures,
            cost,
            _resampling(design),
            needs,
            list(dict.fromkeys(notes)),
        )


def _goals(
    mcse: Asked, width: Asked, guess: Asked, measures: Sequence[str], find: Finder
) -> tuple[list[Goal], dict[Measure, float]]:
    goals = [
        Goal(m, "mcse", size) for m, size in measure_values(mcse, "--mcse", measures, find).items()
    ]
    goals += [
        Goal(m, "width", size)
        for m, size in measure_values(width, "--width", measures, find).items()
    ]
    rates = [goal.measure.name for goal in goals if goal.measure.is_proportion]
    guesses = measure_values(guess, "--guess", rates, find)
    _check_goals(goals, guesses)
    return goals, guesses


def _check_goals(goals: Sequence[Goal], guesses: Mapping[Measure, float]) -> None:
    problems = Problems()
    for goal in goals:
        if goal.size <= 0:
            problems.add(f"--{goal.kind}", f"it must be above 0, not {goal.size:g}")
    for measure, rate in guesses.items():
        if measure.given or measure.null:
            problems.add(
                "--guess", f"{measure.name} depends on more than its rate. Leave it to the pilot"
            )
        elif not measure.is_proportion:
            problems.add("--guess", f"{measure.name} is no proportion. Leave it to the pilot")
        elif not 0 < rate < 1:
            problems.add("--guess", f"a rate lies strictly between 0 and 1, unlike {rate:g}")
        elif all(goal.measure != measure for goal in goals):
            problems.add("--guess", f"add a goal for it, such as --mcse {measure.name}=0.002")
    problems.raise_any()


def _measures(design: Design, cost: Cost) -> list[Measure]:
    fields = {field for given in cost.outputs.values() for field in given}
    return design.measures or usual_measures(fields, design.has_truth)


def _resampling(design: Design) -> list[tuple[str, ResamplingCall]]:
    """Each resampling call, with the key of the line that holds it."""
    found: dict[tuple[str, ResamplingCall], None] = {}
    variants = {(design.program(pack[0]), design.methods_in(pack[0])): 0 for pack in design.packs}
    for program, methods in variants:
        for line in (*program.variables.values(), *(design.lines.methods[m].line for m in methods)):
            found |= {(line.address, c): None for c in describe_resampling(line.node, program)}
    return list(found)


def _need(prepared: Prepared, cost: Cost, goal: Goal, rate: float | None, notes: list[str]) -> Need:
    study = prepared.design.study
    if rate is not None:
        count, basis = for_rate(goal, rate, study.proportion_interval), f"a guess of {rate:g}"
    else:
        worst = _pilot(prepared, cost, goal.measure, notes)
        counts = [for_noise(goal, noise, study.proportion_interval) for noise in worst]
        count, basis = max(counts), _cell_name(study, worst[int(np.argmax(counts))])
    times = count / study.replicates
    return Need(
        goal.measure.name,
        goal.kind,
        goal.size,
        count,
        cost.seconds(times),
        cost.bytes(times),
        basis,
    )


def _pilot(prepared: Prepared, cost: Cost, measure: Measure, notes: list[str]) -> list[Noise]:
    """The noisiest cells of a pilot of a few seconds."""
    study = replace(prepared.design.study, measures=(measure.text,))
    design = Design(study, prepared.code.catalogue, Problems())
    worker, layout = Worker(design), Layout.of(design)
    worst: list[Noise] = []
    unknown: list[str] = []
    for span in _pilot_spans(prepared, cost, notes):
        for trial in try_span(worker, layout, span, measure):
            found = noises(measure, trial)
            unknown += [_cell_name(study, n) for n in found if not math.isfinite(n.variance)]
            worst = noisiest([*worst, *found], _CELLS_EXAMINED)
    if not worst:
        vague = f"the pilot could not estimate the Monte Carlo SE of {measure.name} in any cell"
        raise InputError(vague if unknown else lacking(measure))
    if unknown:
        more = f", and {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        notes.append(
            f"The count for {measure.name} leaves out cells that gave the pilot too few finite "
            f"values: {unknown[0]}{more}."
        )
    return worst


def _pilot_spans(prepared: Prepared, cost: Cost, notes: list[str]) -> list[Span]:
    study = prepared.design.study
    total = len(study.scenarios)
    affordable = _PILOT_SECONDS * study.replicates / cost.compute_seconds
    # A round number, so that the speed of the moment seldom changes the answer.
    replicates = 10 ** int(math.log10(np.clip(affordable, _FEWEST_IN_PILOT, _MOST_IN_PILOT)))
    spans = prepared.spans()
    scenarios = np.concatenate([span.scenarios for span in spans])
    count = max(_FEWEST_SCENARIOS, int(3 * total * affordable / replicates))
    if count < len(scenarios):
        inner = np.random.default_rng(0).choice(np.sort(scenarios)[1:-1], count - 2, replace=False)
        scenarios = np.r_[scenarios.min(), inner, scenarios.max()]
        place = f"{count:,} of the {total:,} scenarios. Another may need more"
    else:
        place = "each scenario"
    notes.append(f"The pilot had {replicates:,} replicates in {place}.")
    chosen = np.zeros(total, bool)
    chosen[scenarios] = True
    kept = [replace(s, scenarios=s.scenarios[chosen[s.scenarios]], stop=replicates) for s in spans]
    return [piece for span in kept for piece in pieces(span)]


def _cell_name(study: Study, noise: Noise) -> str:
    method = output_name(noise.method, noise.target)
    return " at ".join(filter(None, [method, study.scenarios.describe(noise.scenario)]))
