"""A formula as an argument: its compiled node, and the values of its factors."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, TypeAlias

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import Syntax
from simstudy.core.values import VOID, Composite, Lazy, Value, as_batch, noun_of, take
from simstudy.language.compiler import Compiler
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Constant, Name
from simstudy.language.scope import Node, Scope
from simstudy.language.signature import single_text
from simstudy.library.models.formulas.formula import Formula, FormulaScope, compile_formula
from simstudy.library.models.formulas.levels import occurring, possible
from simstudy.primitives.subset import complete


@dataclass(frozen=True, eq=False)
class Frame(Composite):
    """The values of a formula's factors.

    Attributes
    ----------
    levels
        For each categorical factor, a vector of its levels in each row.
    unsettled
        The factors whose levels are just those that happen to occur in a replicate.
    variables
        The formula's inputs and summaries.
    """

    formula: Formula
    values: dict[str, Batch]
    levels: dict[str, Batch]
    unsettled: frozenset[str]
    variables: Lazy[dict[str, Value]]


class FormulaNode(Node):
    """Evaluates the formula that `choice` names. All that it may name are compiled beforehand."""

    def __init__(self, key: str, choice: Node, formulas: Mapping[str, Formula]) -> None:
        inputs = [node for formula in formulas.values() for node in formula.inputs.values()]
        super().__init__(key, [choice, *inputs])
        inner = [node for formula in formulas.values() for node in formula.nodes]
        self.fresh |= any(node.fresh for node in inner)
        self.costly |= any(node.costly for node in inner)
        self.formulas = formulas

    def structural_children(self) -> list[Node]:
        """What a categorical factor can be decides the terms."""
        return [
            node
            for formula in self.formulas.values()
            for name, node in formula.inputs.items()
            if any(name in formula.factors[factor].names for factor in formula.categorical)
        ]

    def compute(self, scope: Scope, faults: Faults) -> Value:
        if (formula := self._chosen(scope, faults)) is None:
            return VOID
        variables = {name: scope.evaluate(node, faults) for name, node in formula.inputs.items()}
        varying = {name for name, node in formula.inputs.items() if scope.varies(node)}
        for name, node in formula.summaries.items():
            inner = FormulaScope(variables, frozenset(varying), scope.rows, scope)
            variables[name] = inner.value(node, faults)
            if inner.varies(node):
                varying.add(name)
        inner = FormulaScope(variables, frozenset(varying), scope.rows, scope)
        found = {name: inner.value(node, faults) for name, node in formula.factors.items()}
        if any(value is VOID for value in found.values()):
            return VOID
        values = {name: _checked(name, value, formula) for name, value in found.items()}
        sizes = [value.data.size // value.rows for value in values.values()]
        scope.widest = max(scope.widest, sum(sizes))  # for the design
        frame = Frame(formula, values, {}, frozenset(), Lazy(lambda: variables))
        _refuse_division(frame)
        return self._with_levels(frame, inner, scope, faults)

    def _chosen(self, scope: Scope, faults: Faults) -> Formula | None:
        if scope.varies(self.children[0]):
            raise InputError(
                "a formula must be the same in all replicates. To choose between models, write "
                'ols("y ~ x") if condition else ols("y ~ x + z")'
            )
        if (value := scope.evaluate(self.children[0], faults)) is VOID:
            return None
        if (text := single_text(value) or "") not in self.formulas:
            raise InputError(f'the formula must be text such as "y ~ x", not {noun_of(value)}')
        return self.formulas[text]

    def _with_levels(
        self, frame: Frame, inner: FormulaScope, scope: Scope, faults: Faults
    ) -> Value:
        formula, values = frame.formula, frame.values
        names = [name for name in formula.coded if _is_categorical(name, frame)]
        if not names:
            return frame
        if (
            isinstance(scope, InnerScope) and scope.holds_resamples
        ):  # they keep their sample's terms
            if (original := scope.parent.outcome(self).value) is VOID:
                return VOID
            levels = take(original.levels, scope.origin)
            return replace(frame, levels=levels, unsettled=original.unsettled)
        known = {name: self._known_levels(name, frame, inner, scope, faults) for name in names}
        unknown = [name for name in names if known[name] is None]
        if unknown:
            vectors = complete(list(values.values()), scope.context(faults, frozenset()))
            for name, vector in zip(values, vectors, strict=True):
                if name in unknown:
                    known[name] = occurring(_in_order(vector) if scope.varies(self) else vector)
        levels = {name: found for name, found in known.items() if found is not None}
        unsettled = frozenset(unknown if scope.varies(self) else ())
        return replace(frame, levels=levels, unsettled=unsettled)

    def _known_levels(
        self, name: str, frame: Frame, inner: FormulaScope, scope: Scope, faults: Faults
    ) -> Batch | None:
        formula, values = frame.formula, frame.values[name]
        if (given := formula.categorical.get(name)) is not None:
            levels = as_batch(inner.value(given, faults))
            if levels.ndim != 1 or (levels.kind is Kind.TEXT) != (values.kind is Kind.TEXT):
                raise InputError(f"the levels of {name} must be a list of its values")
            return levels
        node = formula.factors[name]
        if not inner.varies(node):
            return occurring(values) if scope.varies(self) else None
        variable = formula.inputs.get(node.name) if isinstance(node, Name) else None
        inputs = [formula.inputs[read] for read in node.names if read in formula.inputs]
        return possible(values, variable, [node, *inputs] if node.fresh else inputs, scope)


def _is_categorical(name: str, frame: Frame) -> bool:
    return name in frame.formula.categorical or frame.values[name].kind is Kind.TEXT


def _refuse_division(frame: Frame) -> None:
    """Among numbers alone, `/` is far more often meant to divide than to nest."""
    for factors in frame.formula.nested:
        kept = [name for name in factors if name in frame.values]
        if not any(frame.values[n].kind is Kind.TRUTH or _is_categorical(n, frame) for n in kept):
            raise InputError(
                f"in a formula, / nests terms, but here it has only numbers ({', '.join(factors)})"
                ". For a ratio, write I(a / b), and for nesting, C(a) / b or a + a:b"
            )


def _in_order(values: Batch) -> Batch:
    return values.recoded(tuple(sorted(values.levels))) if values.kind is Kind.TEXT else values


def _checked(name: str, value: Value, formula: Formula) -> Batch:
    if not isinstance(value, Batch) or value.ndim == 0:
        raise InputError(f"{name} in the formula must be a vector, not {noun_of(value)}")
    if name == formula.response and value.label_codes:
        return _checked(name, value.as_codes(), formula)
    is_categorical = name in formula.categorical or value.kind is Kind.TEXT
    if name == formula.response and (is_categorical or value.ndim > 1):
        raise InputError(
            f"the response {name} must be a vector of numbers or truth values, not {value.noun}. "
            "For two categories, write I(y == 'yes')"
        )
    if (is_categorical or name in formula.groups) and value.ndim > 1:
        raise InputError(f"the categorical factor {name} must be a vector, not a matrix")
    return value


def _build(compiler: Compiler, tree: ast.expr) -> Node:
    data = compiler.arguments.get("data")
    if isinstance(tree, ast.Constant) and isinstance(tree.value, str):
        texts = [tree.value]
    else:
        texts = [text for text in compiler.vocabulary.texts_in(tree) if "~" in text]
    formulas = {text: compile_formula(compiler, text, data) for text in texts}
    return FormulaNode(compiler.key, compiler.compile(tree), formulas)


FormulaArgument: TypeAlias = Annotated[Frame, Syntax(_build)]
#: The formula reads this argument, so that it depends only on the columns that it names.
DataArgument: TypeAlias = Annotated[
    object, Syntax(lambda compiler, _: Constant(compiler.key, None))
]
