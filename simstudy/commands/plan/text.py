"""A plan as text."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from rich.filesize import decimal

from simstudy.commands.plan.main import Need, Plan
from simstudy.core.durations import duration
from simstudy.core.limits import MAX_REPLICATES
from simstudy.render.hints import measure_hints
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import counted
from simstudy.store.arrow import level_label
from simstudy.study.model import Factor

_MOST_LISTED = 8


def plan_columns(plan: Plan) -> dict[str, list[Any]]:
    """A row for the study as written, then one for each goal."""
    count = plan.rows if plan.study.exact else plan.study.replicates
    own = [None, None, None, count, plan.cost.seconds(), plan.cost.bytes(), "the study"]
    return {
        field.name: [first, *(getattr(need, field.name) for need in plan.needs)]
        for field, first in zip(fields(Need), own, strict=True)
    }


def plan_displays(plan: Plan) -> Iterator[Display]:
    yield _overview(plan)
    if factors := plan.study.scenarios.factors:
        names, counts = [f.name for f in factors], [len(f.levels) for f in factors]
        yield Display({"factor": names, "levels": counts, "values": list(map(_levels, factors))})
    yield _methods(plan)
    if plan.resampling:
        yield _resampling(plan)
    if plan.needs:
        yield _needs(plan)


def _overview(plan: Plan) -> Display:
    study, cost = plan.study, plan.cost
    size = {"outcomes": plan.rows} if study.exact else {"replicates": study.replicates}
    cells = {name: [f"{n:,}"] for name, n in {"scenarios": len(study.scenarios), **size}.items()}
    cells[f"time on {counted(cost.jobs, 'core')}"] = [f"about {duration(cost.seconds())}"]
    cells["disk"] = [f"about {_disk(cost.bytes())}"]
    title = ": ".join(filter(None, [study.name, study.description]))
    measures = ", ".join(measure.text for measure in plan.measures)
    notes = [f"Measures: {measures}.", *([] if plan.needs else plan.notes)]
    if study.until:
        notes.append("These are the most: `until` stops a scenario once it is precise enough.")
    return Display(cells, title, notes=notes)


def _disk(size: int) -> str:
    """To two digits, since it is an estimate."""
    return decimal(int(float(f"{size:.2g}"))).replace(".0 ", " ")


def _levels(factor: Factor) -> str:
    return _shortened([level_label(level) for level in factor.levels])


def _shortened(texts: list[str]) -> str:
    return ", ".join(texts if len(texts) <= _MOST_LISTED else [*texts[:3], "...", texts[-1]])


def _methods(plan: Plan) -> Display:
    outputs = plan.cost.outputs
    names = list(plan.method_scenarios)
    targets = [[t for method, t in outputs if method == name and t] for name in names]
    given = [
        dict.fromkeys(f for (method, _), own in outputs.items() if method == name for f in own)
        for name in names
    ]
    cells: dict[str, list[Any]] = {"method": names}
    cells["scenarios"] = [f"{count:,}" for count in plan.method_scenarios.values()]
    if any(targets):
        cells["targets"] = list(map(_shortened, targets))
    cells["fields"] = list(map(", ".join, given))
    return Display(cells, keys=1, notes=list(measure_hints(outputs, plan.measures)))


def _resampling(plan: Plan) -> Display:
    keys, calls = zip(*plan.resampling, strict=True)
    cells = {
        "line": keys,
        "call": [call.function for call in calls],
        "resampled": [", ".join(call.resampled) for call in calls],
        "recomputed": [", ".join(call.recomputed) or "nothing" for call in calls],
        "held fixed": [", ".join(call.fixed) or "nothing" for call in calls],
    }
    return Display(cells, keys=1)


def _needs(plan: Plan) -> Display:
    needs = plan.needs
    cells = {
        "measure": [need.measure for need in needs],
        "goal": [f"{need.goal} {need.size:g}" for need in needs],
        "replicates": [f"{need.replicates:,}" for need in needs],
        "time": [duration(need.seconds) for need in needs],
        "disk": [_disk(need.bytes) for need in needs],
        "decided by": [need.basis for need in needs],
    }
    most = max(need.replicates for need in needs)
    advice = f"Run it with replicates={most}"
    if most > MAX_REPLICATES:
        advice = f"That is past the limit of {MAX_REPLICATES:,} replicates."
    return Display(cells, "Replicates needed in each scenario", 2, [*plan.notes, advice])
