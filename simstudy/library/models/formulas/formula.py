"""Compiling the factors of a formula as expressions of the language, so that no code can run."""

import ast
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError, Problems
from simstudy.core.registry import Function, Trait
from simstudy.core.values import VOID, Value, entry, noun_of
from simstudy.language.binding import bind
from simstudy.language.compiler import CONSTANTS, Compiler, Vocabulary
from simstudy.language.elements import as_columns
from simstudy.language.scope import Node, Scope, Setting
from simstudy.language.syntax import parse
from simstudy.library.models.formulas.coding import Coding, layout_of
from simstudy.library.models.formulas.instruments import split_instruments
from simstudy.library.models.formulas.parsing import (
    FormulaFactor,
    Term,
    nested_factors,
    parse_formula,
)
from simstudy.library.models.formulas.random_terms import (
    RandomDesign,
    RandomTerm,
    split_absorbed,
    split_random_terms,
)
from simstudy.streams.address import Streams


@dataclass(frozen=True, eq=False)
class Formula:
    """A compiled formula. Its factors read only its inputs and summaries, so new data can too.

    Attributes
    ----------
    inputs
        The variables that it names, as the study sees them.
    summaries
        Statistics such as the `mean(x)` of `I(x - mean(x))`. Predictions keep their values.
    categorical
        The factors written with `C`, each with the levels given there, if any.
    sum_coded
        Those of them that are written `C(g, Sum)`.
    absorbs
        Whether the terms in `random` are fixed effects to absorb, as in `y ~ x | g`.
    instruments
        If it has a first stage, all exogenous terms.
    nested
        For each `/` among the fixed terms, the factors on its two sides.
    """

    response: str
    terms: tuple[Term, ...]
    inputs: Mapping[str, Node]
    summaries: Mapping[str, Node]
    factors: Mapping[str, Node]
    categorical: Mapping[str, Node | None]
    sum_coded: frozenset[str]
    random: tuple[RandomTerm, ...]
    absorbs: bool
    instruments: tuple[Term, ...] = ()
    nested: tuple[tuple[str, ...], ...] = ()

    @property
    def predictors(self) -> list[str]:
        """The factors that give columns, of fixed or of random effects."""
        terms = [*self.terms, *(term for random in self.random for term in random.terms)]
        written = (factor for term in terms for factor in term)
        return list(dict.fromkeys(f.text for f in written if f.method != "literal"))

    @property
    def coded(self) -> list[str]:
        """The predictors, and the factors of the instruments."""
        others = (f.text for term in self.instruments for f in term if f.method != "literal")
        return list(dict.fromkeys([*self.predictors, *others]))

    @property
    def groups(self) -> list[str]:
        """The factors by whose levels the random effects vary."""
        return list(dict.fromkeys(factor.text for term in self.random for factor in term.group))

    def random_design(
        self, codings: Mapping[str, Coding], values: dict[str, Batch], width: int
    ) -> RandomDesign | None:
        layouts = tuple(layout_of(term.terms, codings, self.sum_coded) for term in self.random)
        return RandomDesign(self.random, layouts, values, width) if layouts else None

    @property
    def nodes(self) -> list[Node]:
        """All that is evaluated in a `FormulaScope`."""
        levels = filter(None, self.categorical.values())
        return [*self.summaries.values(), *self.factors.values(), *levels]


class FormulaScope(Scope):
    """The inputs and summaries of a formula, in the rows of a fit or of a prediction."""

    def __init__(
        self, values: Mapping[str, Value], varying: frozenset[str], rows: int, outer: Scope | None
    ) -> None:
        setting = Setting() if outer is None else outer.setting
        self.problems = Problems()
        super().__init__(replace(setting, variables={}, problems=self.problems), values, rows)
        self.varying = varying
        self.outer = outer

    def value(self, node: Node, faults: Faults) -> Value:
        value = self.evaluate(node, faults)
        if self.problems:
            raise InputError(f"in the formula: {self.problems.found[0].message}")
        return value

    def varies(self, node: Node) -> bool:
        return node.fresh or not self.varying.isdisjoint(node.names)

    def streams(self, address: str, position: str) -> Streams:
        if self.outer is None:
            return super().streams(address, position)
        return self.outer.streams(address, position)


def compile_formula(compiler: Compiler, text: str, data: ast.expr | None) -> Formula:
    """Compile a formula whose names are looked for in `data` first."""
    columns = compiler.vocabulary.columns.get(data.id, ()) if isinstance(data, ast.Name) else ()
    if data is None and "." in text:
        columns = compiler.vocabulary.data_columns
    text, instruments = split_instruments(text)
    text, absorbed = split_absorbed(text)
    fixed, random = split_random_terms(text)
    if random and absorbed:
        raise InputError("a formula cannot have both random terms and absorbed effects")
    random = random or absorbed
    grouping = {factor.text for term in random for factor in term.group}
    columns = tuple(column for column in columns if column not in grouping)
    response, terms = parse_formula(fixed, columns)
    if response.method == "literal":
        raise InputError(f"the response of a formula cannot be {response.text}")
    rewriter = _Rewriter(compiler, _resolver(compiler, data))
    every = [*terms, *(part for term in random for part in (*term.terms, term.group))]
    every += instruments
    written = dict.fromkeys(
        [response, *(f for term in every for f in term if f.method != "literal")]
    )
    trees = {factor.text: _tree_of(factor, rewriter) for factor in written}
    split = {name: _without_marker(tree) for name, tree in trees.items()}
    factors = {name: rewriter.visit(tree) for name, (tree, _) in split.items()}
    levels = {name: marks for name, (_, marks) in split.items() if marks is not None}
    given = {name: rewriter.visit(marks[0]) for name, marks in levels.items() if marks}
    inner = copy.copy(compiler)  # shares the count of random calls
    names = [*rewriter.inputs, *rewriter.summaries]
    inner.vocabulary = Vocabulary(names, catalogue=compiler.vocabulary.catalogue)
    formula = Formula(
        response.text,
        terms,
        rewriter.inputs,
        {name: inner.compile(tree) for name, tree in rewriter.summaries.items()},
        {name: inner.compile(tree) for name, tree in factors.items()},
        {name: inner.compile(given[name]) if name in given else None for name in levels},
        frozenset(name for name in levels if len(cast(ast.Call, trees[name]).args) == 2),
        random,
        bool(absorbed),
        instruments=instruments,
        nested=nested_factors(fixed, columns),
    )
    if any(node.draws for node in formula.nodes):
        raise InputError("a formula cannot draw. Name the drawn values on their own line")
    return formula


def _tree_of(factor: FormulaFactor, rewriter: "_Rewriter") -> ast.expr:
    """A name with a dot may be one variable, or else a column or a field."""
    parts = factor.text.split(".")
    is_path = all(part.isidentifier() for part in parts) and parts[0] in rewriter.known
    if factor.method == "python" or (is_path and factor.text not in rewriter.known):
        return parse(factor.text)
    return ast.Name(factor.text)


def _without_marker(tree: ast.expr) -> tuple[ast.expr, list[ast.expr] | None]:
    """What stands inside `C(...)`, and a list of its `levels` argument. `None` without `C`."""
    match tree:
        case ast.Call(
            func=ast.Name(id="C"),
            args=[inside] | [inside, ast.Name(id="Sum")],
            keywords=[] | [ast.keyword("levels")] as keywords,
        ):
            return inside, [keyword.value for keyword in keywords]
        case ast.Call(func=ast.Name(id="C")):
            raise InputError(
                "write C(g), C(g, levels=[...]) with the reference level first, or C(g, Sum)"
            )
        case ast.Call(func=ast.Name(id="offset" | "strata" | "cluster" as name)):
            raise InputError(
                f"{name} is no term. A model that allows it takes an argument, {name}=..."
            )
        case (
            ast.Call(func=ast.Name(id="Surv"), args=[_], keywords=[ast.keyword("event")])
            | ast.Call(func=ast.Name(id="Surv"), args=[_] | [_, _], keywords=[])
        ):
            raise InputError('write "time ~ x", event=d, not Surv(time, d)')
        case ast.Call(func=ast.Name(id="Surv"), args=[_, _, _], keywords=[]):
            raise InputError(
                'write cox("stop ~ x", event=d, entry=start), not Surv(start, stop, d)'
            )
        case ast.Call(func=ast.Name(id="Surv")):
            raise InputError('survival models take right-censored times: write "time ~ x", event=d')
        case ast.Call(func=ast.Name(id="cbind")):
            raise InputError('write "I(successes / trials) ~ x", weights=trials, not cbind')
    return tree, None


class _Rewriter(ast.NodeTransformer):
    """Gives each variable and each statistic in a factor a plain name, and collects them."""

    def __init__(self, compiler: Compiler, resolve: Callable[[str, ast.expr], Node]) -> None:
        self.compiler = compiler
        self.resolve = resolve
        self.known = {*compiler.vocabulary.variables, *compiler.vocabulary.columns}
        self.inputs: dict[str, Node] = {}
        self.summaries: dict[str, ast.expr] = {}

    def visit_Name(self, tree: ast.Name) -> ast.expr:
        return tree if tree.id in CONSTANTS.keys() - self.known else self._input(tree)

    def visit_Attribute(self, tree: ast.Attribute | ast.Subscript) -> ast.AST:
        return self._input(tree) if _path(tree) else self.generic_visit(tree)

    def visit_Subscript(self, tree: ast.Subscript) -> ast.AST:
        return self.visit_Attribute(tree)

    def visit_ListComp(self, tree: ast.ListComp) -> ast.expr:
        raise InputError("a formula cannot hold a list with `for`. Name it on its own line")

    def visit_Call(self, tree: ast.Call) -> ast.expr:
        match tree:
            case ast.Call(func=ast.Name(id="I"), args=[inside], keywords=[]):
                return self.visit(inside)  # type: ignore[no-any-return]
        function, name = self.compiler.function(tree.func), ast.unparse(tree)
        named = 1 if function.name == "per_group" else 0  # its first argument is no variable
        args = [*tree.args[:named], *map(self.visit, tree.args[named:])]
        call = ast.Call(tree.func, args, [self.visit(keyword) for keyword in tree.keywords])
        if function.has(Trait.CALIBRATED):
            return self._calibrated(function, call)
        return self._summary(name, call) if function.has(Trait.SUMMARISES) else call

    def _calibrated(self, function: Function, call: ast.Call) -> ast.Call:
        """Keep a copy of `x` and all other arguments, so that new data get the same knots."""
        given = {parameter.name: tree for parameter, _, tree in bind(function, call) if tree}
        x = given.pop("x")
        kept = [
            ast.keyword(name, self._summary(f"fitted {ast.unparse(tree)}", tree))
            for name, tree in ({"reference": x} | given).items()
        ]
        return ast.Call(call.func, [x], kept)

    def _summary(self, name: str, tree: ast.expr) -> ast.expr:
        if isinstance(tree, ast.Constant):
            return tree
        self.summaries[name] = tree
        return ast.Name(name)

    def _input(self, tree: ast.expr) -> ast.Name:
        name = _path(tree)
        if name not in self.inputs:
            self.inputs[name] = self.resolve(name, ast.Name(name) if name in self.known else tree)
        return ast.Name(name)


def _path(tree: ast.expr) -> str:
    """A name with any fields and keys after it, joined by dots. Empty for anything else."""
    match tree:
        case ast.Name(id=name):
            return name
        case ast.Attribute(owner, str() as name) | ast.Subscript(
            owner, ast.Constant(str() as name)
        ):
            return _path(owner) and f"{_path(owner)}.{name}"
    return ""


def _resolver(compiler: Compiler, data: ast.expr | None) -> Callable[[str, ast.expr], Node]:
    """What finds a name in `data`, or else among the study's variables."""
    vocabulary = compiler.vocabulary
    match data:
        case None | ast.Constant(value=None):
            return lambda name, tree: compiler.compile(tree)
        case ast.Name(id=dataset) if dataset in vocabulary.columns:

            def column(name: str, tree: ast.expr) -> Node:
                outside = name not in vocabulary.columns[dataset] and _is_known(name, vocabulary)
                return compiler.compile(tree if outside else ast.Attribute(data, name))

            return column
    return partial(_entry, compiler, compiler.compile(data))


def _is_known(name: str, vocabulary: Vocabulary) -> bool:
    return name in vocabulary.variables or name.partition(".")[0] in vocabulary.variables


def _entry(compiler: Compiler, mapping: Node, name: str, tree: ast.expr) -> Node:
    others = [compiler.compile(tree)] if _is_known(name, compiler.vocabulary) else []
    return _Entry(compiler.key, name, [mapping, *others])


class _Entry(Node):
    """A key of a mapping, or failing that the study's variable, if there is one."""

    def __init__(self, key: str, name: str, children: list[Node]) -> None:
        super().__init__(key, children)
        self.name = self.entry = name

    def compute(self, scope: Scope, faults: Faults) -> Value:
        value, upstream = scope.whole_outcome(self.children[0])
        mapping = as_columns(value)
        faults.absorb(upstream)
        if mapping is VOID:
            return VOID
        if not isinstance(mapping, dict):
            raise InputError(f"data must be a data set or a mapping, not {noun_of(mapping)}")
        if self.name not in mapping and len(self.children) > 1:
            return scope.evaluate(self.children[1], faults)
        return entry(mapping, self.name, "column")
