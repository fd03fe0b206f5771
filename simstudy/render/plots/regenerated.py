"""Expressions of a study, evaluated on replicates that are made again."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError, Problems
from simstudy.core.limits import MAX_REPLICATES
from simstudy.core.result import Result
from simstudy.core.run_files import STUDY_FILE
from simstudy.core.values import VOID, Value, as_batch, is_matrix_list, join, noun_of
from simstudy.engine.prepare import load_design
from simstudy.language.compiler import Compiler
from simstudy.language.scope import Node, Outcome, Scope
from simstudy.language.syntax import parse
from simstudy.library.distributions.base import Distribution
from simstudy.render.plots.grid import Grid
from simstudy.render.plots.kinds import Subset
from simstudy.render.plots.performance import panel_columns
from simstudy.render.plots.sheet import Sheet
from simstudy.render.summary.results import is_exact
from simstudy.study.design import Design

_MOST_SCENARIOS = 6
_MOST_REPLICATES = 1_000_000
_VALUES_AT_ONCE = 2_000_000
_MOST_VALUES = 20_000_000  # of one expression, in all replicates


class Scenario:
    """One scenario's data. `option` names the option that an expression came from."""

    def __init__(self, design: Design, number: int, label: str) -> None:
        self.design = design
        self.number = number
        self.label = label
        self._problems = Problems()
        self._scope = design.scenario_scope(np.array([number]), self._problems)

    def scope(self, replicates: Ints) -> Scope:
        """Expressions may read every method here, whether or not the study does."""
        scope = self.design.replicate_scope(self._scope, self.number, replicates)
        lines = (self.design.lines.methods[name].line for name in self.design.vocabulary.methods)
        known = scope.setting.variables
        return scope.defining({line.variable: line for line in lines if line.variable not in known})

    def node(self, option: str, text: str) -> Node:
        """A method's name stands for its value, unless a variable has that name."""
        design, problems = self.design, Problems()
        if text in design.methods_in(self.number) and text not in design.vocabulary.variables:
            return design.lines.methods[text].line.node
        node = Compiler(design.vocabulary, problems, option, f"plot.{option}").compile_text(text)
        problems.raise_any()
        return node

    def value(self, option: str, text: str, replicate: int = 0) -> Value:
        """The value in one replicate, which must not have failed."""
        value, faults = self._outcome(self.scope(np.array([replicate])), self.node(option, text))
        if faults.errors is not None or value is VOID:
            cause = "it has no value" if faults.errors is None else faults.errors[0]
            raise InputError(f"{option}: {text} failed in replicate {replicate}: {cause}")
        return value

    def one(self, option: str, text: str, replicate: int = 0) -> Batch:
        return _numbers(option, self.value(option, text, replicate))

    def fixed(self, option: str, text: str) -> Batch:
        """A value that must be the same in all replicates, such as real data."""
        if self.scope(np.zeros(1, np.int64)).varies(self.node(option, text)):
            raise InputError(f"{option}: {text} differs between replicates. Name real data here")
        return self.one(option, text)

    def many(self, texts: Mapping[str, str], replicates: Ints) -> list[Batch]:
        """Each expression with a row for each replicate. A failed one is missing."""
        nodes = {option: self.node(option, text) for option, text in texts.items()}
        pieces: dict[str, list[tuple[Ints, Value]]] = {option: [] for option in nodes}
        start, step, cause = 0, 1, None
        while start < len(replicates):
            rows = np.arange(start, min(start + step, len(replicates)))
            scope = self.scope(replicates[rows])
            for option, node in nodes.items():
                value, faults = self._outcome(scope, node)
                if len(sound := np.flatnonzero(~faults.failed)) and value is not VOID:
                    batch = _numbers(option, value).spread(len(rows)).take(sound)
                    if batch.data[0].size * len(replicates) > _MOST_VALUES:
                        raise InputError(f"{option} gives too many values to draw. Lower --count")
                    pieces[option].append((rows[sound], batch))
                elif faults.errors is not None:
                    cause = faults.errors[0]
            start, step = rows[-1] + 1, max(1, _VALUES_AT_ONCE // scope.footprint)
        for option in (option for option, own in pieces.items() if not own):
            raise InputError(f"{option}: {texts[option]} failed in every replicate: {cause}")
        return [join(own, len(replicates)) for own in pieces.values()]

    def drawn_vector(self) -> str:
        """The first line of `data` that draws, for pictures that are given no expression."""
        lines = self.design.program(self.number).variables
        for name in self.design.study.data:
            if lines[name].node.fresh:
                return name
        raise InputError("the study's `data` draw nothing. Say what to draw with --x")

    def drawn_from(self, text: str, replicates: Ints) -> Distribution | None:
        """The distribution of a line such as `shift + draw(noise, n)`, if one serves all values.

        That is the line with its one draw replaced by what it draws from.
        """
        unwrap = _DrawToDistribution()
        tree = unwrap.visit(ast.parse(ast.unparse(parse(self.design.study.data.get(text, text)))))
        problems = Problems()
        compiler = Compiler(replace(self.design.vocabulary, methods=()), problems, "", "plot")
        node = compiler.compile_text(ast.unparse(tree))
        if unwrap.found != 1 or problems or node.fresh or self.design.study.require:
            return None
        quiet = self.design.scenario_scope(np.array([self.number]))
        scope = self.design.replicate_scope(quiet, self.number, replicates[:1])
        if len(replicates) > 1 and scope.varies(node):
            return None
        value, faults = scope.outcome(node)
        return value if is_single(value) and faults.errors is None else None

    def _outcome(self, scope: Scope, node: Node) -> Outcome:
        value, faults = scope.whole_outcome(node)
        self._problems.raise_any()
        return Outcome(value, scope.screened(faults))


class _DrawToDistribution(ast.NodeTransformer):
    found = 0

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "draw" and node.args:
            self.found += 1
            return node.args[0]
        return node


@dataclass(frozen=True)
class Regenerated:
    """The scenarios that a picture of data shows."""

    subset: Subset
    scenarios: list[Scenario]
    grid: Grid
    notes: list[str]

    def replicates(self, first: int, count: int) -> Ints:
        """`count` replicates from `first`, or as many as the run has."""
        run = self.subset.run
        total = MAX_REPLICATES if is_exact(run) else run.layout.replicates
        if not 0 <= first < total:
            raise InputError(f"--replicate: {first} is not among 0 to {total - 1}")
        if (count := min(count, total - first)) > _MOST_REPLICATES:
            raise InputError(f"--count: at most {_MOST_REPLICATES:,} replicates can be drawn")
        return np.arange(first, first + count)

    def title(self, text: str) -> str:
        shared = self.grid.constants()
        return text + (shared and f" ({shared})")

    def sheet(self, title: str, size: tuple[float, float] = (3.0, 2.3)) -> Sheet:
        """A named panel for each scenario."""
        columns = panel_columns(self.grid, self.grid.factors)
        sheet = Sheet(self.title(title), len(self.scenarios), columns, size)
        for axes, scenario in zip(sheet.axes, self.scenarios, strict=True):
            sheet.name(axes, scenario.label)
        sheet.note(*self.notes)
        return sheet


@contextmanager
def regenerate(
    subset: Subset, most: int = _MOST_SCENARIOS, of_methods: bool = False
) -> Iterator[Regenerated]:
    """Load a run's study. Its Python, if it has any, stays loaded in the block."""
    if not of_methods and (subset.methods or subset.targets):
        raise InputError("a picture of data has no use for --method or --target")
    run, chosen = subset.run, np.flatnonzero(subset.scenarios())
    run.check_has_study()
    every = Grid.of(run.layout.scenarios, chosen)
    grid = every.thinned(every.factors, most)
    notes = ["The run is exact; these data are a random draw."] if is_exact(run) else []
    if len(grid) < len(every):
        example = every.narrowing(every.factors)
        notes += [f"{len(grid)} of {len(every):,} scenarios.", f"Pick others, as with {example}."]
    overrides = ["exact=false"] if is_exact(run) else []
    with load_design(run.folder / STUDY_FILE, overrides) as (design, _):
        scenarios = [
            Scenario(design, int(chosen[cell.rows[0]]), cell.describe(grid.factors))
            for cell in grid.groups(grid.factors)
        ]
        yield Regenerated(subset, scenarios, grid, notes)


def is_single(value: Value) -> bool:
    """Whether this is one distribution of single numbers."""
    if not isinstance(value, Distribution) or value.columns or value.kind is Kind.TEXT:
        return False
    return all(parameter.ndim == 0 for parameter in value.parameters)


def flat(option: str, batch: Batch) -> Floats:
    """All rows' numbers in one array, without padding."""
    if batch.kind is Kind.TEXT:
        raise InputError(f"{option} must give numbers, not text")
    return codes(batch)


def codes(batch: Batch) -> Floats:
    """The same, with text as the numbers of its levels."""
    if batch.lengths is None:
        return batch.data.ravel()
    return batch.data[np.arange(batch.shape[0]) < batch.lengths[:, np.newaxis]].ravel()


def _numbers(option: str, value: Value) -> Batch:
    if isinstance(value, Result) and "estimate" in value:
        return value.field("estimate")
    if isinstance(value, Batch | str) or is_matrix_list(value):
        return as_batch(value)
    raise InputError(f"{option} must give numbers, not {noun_of(value)}")
