"""Two effects of the streams' addresses that surprise people, each with the line that avoids it."""

from collections.abc import Iterator, Sequence

from simstudy.language.program import PARAMETERS
from simstudy.language.scope import Line
from simstudy.library.resampling.roles import calls_in
from simstudy.store.record import RecordedRun
from simstudy.study.design import Design


def varying_truths(design: Design) -> Iterator[str]:
    """Say if a simulated truth differs between the levels of a factor that it does not read."""
    truths = {node for method in design.lines.methods.values() for node in method.truth_nodes}
    drawn: set[str] = set()
    unread: set[str] = set()
    for program, _ in design.variants():
        for read in map(program.upstream, truths):
            for line in (program.variables[name] for name in read & program.variables.keys()):
                if line.section == PARAMETERS and _draws(line):
                    factors = _with_levels(design, design.stream_factors(program, line.address))
                    unread |= factors - read
                    if factors - read:
                        drawn.add(line.name)
    if drawn:
        names = ", ".join(sorted(drawn))
        yield (
            f"The truth does not read {', '.join(sorted(unread))}, but differs between its levels, "
            f"since each scenario draws {names} anew. To prevent that, add "
            f"`{_share_draws(design, drawn)}`."
        )


def redrawn_scenarios(design: Design, earlier: Sequence[RecordedRun]) -> Iterator[str]:
    """Say if a factor that the latest run lacked gives its scenarios other random numbers."""
    latest = next((run for run in earlier if run.status != "partial"), None)
    if latest is None or design.study.exact or latest.record.get("seed") != design.study.seed:
        return
    layout = latest.record["layout"]
    before = {factor["name"] for factor in layout["factors"]}
    used: set[str] = set()
    for program, _ in design.variants():
        methods = (m.line for name, m in design.lines.methods.items() if name in layout["methods"])
        for line in (*program.variables.values(), *methods):
            if _draws(line):
                used.update(design.stream_factors(program, line.address))
    if (added := used - before) and before <= design.factors.keys():
        yield (
            f"Adding {', '.join(sorted(added))} gives new random numbers to the scenarios of "
            f"{latest.id} too. To keep their numbers, add `{_share_draws(design, added)}`."
        )


def _draws(line: Line) -> bool:
    """The pilot has shown whether the user's code does."""
    return line.node.draws or any(call.function.has_drawn() for call in calls_in(line.node))


def _with_levels(design: Design, factors: Sequence[str]) -> set[str]:
    return {name for name in factors if len(design.factors[name].levels) > 1}


def _share_draws(design: Design, names: set[str]) -> str:
    return f"share_draws: [{', '.join([*design.study.share_draws, *sorted(names)])}]"
