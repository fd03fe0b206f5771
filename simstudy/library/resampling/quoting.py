"""The arguments of resampling calls that are passed as written, not just as values."""

import ast
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError, unknown
from simstudy.core.parameters import Syntax
from simstudy.core.values import VOID, Composite, Value, noun_of
from simstudy.language.compiler import Compiler
from simstudy.language.nodes import Constant, Name, is_mistaken
from simstudy.language.scope import Node, Scope
from simstudy.language.syntax import written


class Quote(Node):
    """An expression that is evaluated on the data, and kept for their resamples.

    Attributes
    ----------
    inferred
        The variable that was last resampled without being listed, for `describe_resampling`.
    """

    def __init__(self, key: str, expression: Node) -> None:
        super().__init__(key, [expression])
        self.fresh = True  # its rows are those of the call that it is passed to
        self.inferred: tuple[str, ...] = ()

    def compute(self, scope: Scope, faults: Faults) -> Value:
        observed = scope.evaluate(self.children[0], faults)
        return Quoted(self, weakref.ref(scope), np.arange(scope.rows), observed)


@dataclass(frozen=True, eq=False)
class Quoted(Composite):
    """An expression in some rows of a scope, and its value there."""

    quote: Quote
    home: "weakref.ref[Scope]"  # the scope holds the results, and a cycle would hold its memory
    rows: Ints
    observed: Value

    @property
    def node(self) -> Node:
        return self.quote.children[0]

    @property
    def scope(self) -> Scope:
        scope = self.home()
        assert scope is not None
        return scope


class Listed(Node):
    """Variables given by name. The name of a data set stands for all its columns too."""

    def __init__(self, key: str, variables: Mapping[str, Node], columns: frozenset[str]) -> None:
        super().__init__(key, list(variables.values()))
        self.variables = tuple(variables)
        self.names |= columns

    def compute(self, scope: Scope, faults: Faults) -> Value:
        for child in self.children:
            scope.evaluate(child, faults)
        return self


class Redrawn(Node):
    """How variables are drawn again. Nothing is drawn until there are resamples."""

    def __init__(self, key: str, draws: Mapping[str, Node]) -> None:
        super().__init__(key, [*draws.values(), *(Name(key, name) for name in draws)])
        self.draws_by_name = draws

    def compute(self, scope: Scope, faults: Faults) -> Value:
        for name, node in self.draws_by_name.items():
            observed = scope.evaluate(Name(self.key, name), faults)
            if scope.setting.checking:
                check_redrawn(name, scope.evaluate(node, faults), observed)
        return self


class Labelling(Node):
    """Strata or clusters: any vector, whose name matters if it has one."""

    def __init__(self, key: str, labels: Node) -> None:
        super().__init__(key, [labels])
        self.name = labels.name if isinstance(labels, Name) else None

    def compute(self, scope: Scope, faults: Faults) -> Value:
        values = scope.evaluate(self.children[0], faults)
        if values is VOID or values is None:
            return values
        if not isinstance(values, Batch) or values.ndim != 1:
            raise InputError(f"strata and clusters must be vectors, not {noun_of(values)}")
        return LabelVariable(self.name, values)


@dataclass(frozen=True, eq=False)
class LabelVariable(Composite):
    name: str | None
    values: Batch


def check_redrawn(name: str, drawn: Value, observed: Value) -> None:
    if isinstance(drawn, dict) and isinstance(observed, Batch):
        raise InputError(
            f"redraw: {name!r} is {observed.noun}, but is drawn again as a mapping of "
            f"{', '.join(drawn)}. Put the variables in a mapping with such keys, and redraw that"
        )
    if isinstance(drawn, Batch) and isinstance(observed, Batch) and drawn.ndim != observed.ndim:
        raise InputError(
            f"redraw: {name!r} is {observed.noun}, but is drawn again as {drawn.noun}. "
            f"Give the draw a size, such as length({name})"
        )


def _listed(compiler: Compiler, tree: ast.expr) -> Node:
    variables = {}
    for item in tree.elts if isinstance(tree, ast.List | ast.Tuple) else [tree]:
        node = compiler.compile(item)
        if isinstance(node, Constant) and (node.value is VOID or node.value is None):
            return node
        if not isinstance(node, Name):
            raise InputError(
                f"only variables can be resampled or held fixed, not {written(item)}. "
                "Write names without quotes, and give any other value a name on its own line"
            )
        if node.name in variables:
            raise InputError(f"{node.name!r} is listed twice")
        variables[node.name] = node
    if not variables:
        return Constant(compiler.key, None)
    tables = compiler.vocabulary.columns
    columns = frozenset(f"{name}.{column}" for name in variables for column in tables.get(name, ()))
    return Listed(compiler.key, variables, columns)


def _redrawn(compiler: Compiler, tree: ast.expr) -> Node:
    keys = tree.keys if isinstance(tree, ast.Dict) else []
    names = [key.value for key in keys if isinstance(key, ast.Constant)]
    if not isinstance(tree, ast.Dict) or not keys or len(set(names)) != len(keys):
        raise InputError('redraw must map distinct names in quotes to draws: {"x": draw(...)}')
    tables = compiler.vocabulary.columns
    known = [*compiler.vocabulary.variables, *(f"{t}.{c}" for t in tables for c in tables[t])]
    for name in names:
        if name not in known:
            raise InputError(f"redraw: {unknown('variable', name, known)}")
    aliased = [compiler.vocabulary.aliases.get(name, name) for name in map(str, names)]
    draws = dict(zip(aliased, map(compiler.compile, tree.values), strict=True))
    if any(map(is_mistaken, draws.values())):
        return Constant(compiler.key, VOID)
    if not any(node.fresh for node in draws.values()):
        raise InputError("redraw draws nothing. Write the draw itself there, not a line that draws")
    return Redrawn(compiler.key, draws)


Expression: TypeAlias = Annotated[Quoted, Syntax(lambda c, tree: Quote(c.key, c.compile(tree)))]
Names: TypeAlias = Annotated[Listed | None, Syntax(_listed)]
Redraw: TypeAlias = Annotated[Redrawn, Syntax(_redrawn)]
Grouping: TypeAlias = Annotated[
    LabelVariable | None, Syntax(lambda c, tree: Labelling(c.key, c.compile(tree)))
]
