"""The rules for which lines may read `steps` and `methods`, and for what `require` may read."""

from collections.abc import Mapping

from simstudy.core.arrays import Bools, Ints
from simstudy.core.errors import Problems
from simstudy.language.nodes import is_mistaken
from simstudy.language.program import PARAMETERS, Program
from simstudy.study.lines import Lines
from simstudy.study.model import Scenarios

_ANALYSIS = ("steps", "methods")


def check_analysis_comes_last(program: Program, lines: Lines, problems: Problems) -> None:
    """The data, and the conditions on them, must not depend on how they are analysed."""
    late = {name for name, line in program.variables.items() if line.section in _ANALYSIS}
    early = [line for line in program.variables.values() if line.section in (PARAMETERS, "data")]
    for line in [*early, *lines.conditions]:
        if read := late & program.upstream(line.node):
            first = program.variables[min(read & line.node.names or read)]
            advice = "this line to steps" if line in early else "what it needs to data"
            problems.add(
                line.node.key, f"{line.section} cannot read {first.address}. Move {advice}"
            )
            return  # the lines that build on this one would only repeat it


def check_conditions_draw(program: Program, lines: Lines, problems: Problems) -> None:
    for node in (line.node for line in lines.conditions):
        if not (node.fresh or node.names & program.per_replicate or problems or is_mistaken(node)):
            problems.add(node.key, "it reads nothing that is drawn. Pick scenarios with `where`")


def check_methods_are_there(
    program: Program,
    rows: Ints,
    lines: Lines,
    applies: Mapping[str, Bools],
    scenarios: Scenarios,
    problems: Problems,
) -> None:
    """Refuse to read a method in a scenario, among `rows`, that its `where` leaves out."""
    for name, method in lines.methods.items():
        for node in (method.line.node, *method.truth_nodes):
            for read in sorted(program.upstream(node) & program.variables.keys()):
                other = program.variables[read]
                if other.section != "methods":
                    continue
                if len(lacking := rows[applies[name][rows] & ~applies[other.name][rows]]):
                    problems.add(
                        node.key,
                        f"it reads {read}, whose `where` leaves it out where "
                        f"{scenarios.describe(lacking[0])}. Give {name} that `where` too",
                    )
