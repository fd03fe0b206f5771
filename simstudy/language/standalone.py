"""Evaluating one expression outside a study."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch, Kind
from simstudy.core.builtin import BUILTIN
from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError, Problems
from simstudy.core.values import Value, noun_of
from simstudy.language.compiler import Compiler, Vocabulary
from simstudy.language.nested import replicates_of
from simstudy.language.program import Program
from simstudy.language.scope import Line, Outcome, Scope, Setting


def evaluate(
    text: str,
    values: Mapping[str, Value] | None = None,
    rows: int = 1,
    seed: int = 0,
    lines: Mapping[str, str] | None = None,
    *,
    first: int = 0,
    confidence: float = 0.95,
    catalogue: Catalogue = BUILTIN,
) -> Outcome:
    """Evaluate for replicates `first` onwards, in which `values` and `lines` are the data.

    Raises
    ------
    InputError
        With every mistake in the expression and the lines.
    """
    run = prepare(text, values or {}, lines or {}, seed, confidence, catalogue)
    return run(values or {}, rows, first)


def prepare(
    text: str,
    given: Collection[str],
    lines: Mapping[str, str],
    seed: int = 0,
    confidence: float = 0.95,
    catalogue: Catalogue = BUILTIN,
) -> Callable[[Mapping[str, Value], int, int], Outcome]:
    """Compile once, to a function of the given values, the rows and the first replicate."""
    problems, texts = Problems(), {name: [line] for name, line in lines.items()}
    vocabulary = Vocabulary([*given, *lines], catalogue=catalogue, texts=texts)
    compiled = [
        Line("data", name, Compiler(vocabulary, problems, name, f"data.{name}").compile_text(line))
        for name, line in lines.items()
    ]
    node = Compiler(vocabulary, problems, "", "methods.value").compile_text(text)
    program = Program(compiled, problems)
    problems.raise_any()
    setting = Setting(program.variables, seed, confidence=confidence, problems=problems)
    fed = {
        name for name, line in program.variables.items() if program.upstream(line.node) & {*given}
    }
    own = program.per_replicate.union(given, fed)

    def run(values: Mapping[str, Value], rows: int, first: int) -> Outcome:
        scope = replicates_of(Scope(setting, {}), first + np.arange(rows), own, values)
        outcome = scope.whole_outcome(node)
        problems.raise_any()
        return outcome

    return run


def evaluate_condition(text: str, values: Mapping[str, Value], rows: int) -> Bools:
    """Whether a condition holds in each row. Where it is missing, it does not."""
    value, faults = evaluate(text, values, rows)
    if faults.errors is not None:
        raise InputError(faults.errors[faults.failed][0])
    if not isinstance(value, Batch) or value.ndim or value.kind is not Kind.TRUTH:
        raise InputError(f"{text!r} must be true or false, but gives {noun_of(value)}")
    holds: Bools = value.spread(rows).data == 1
    return holds
