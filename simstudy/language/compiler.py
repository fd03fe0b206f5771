"""From a syntax tree to nodes. Only the forms listed here exist in the language."""

import ast
import copy
import math
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from simstudy.core.batch import Batch, Kind
from simstudy.core.catalogue import Catalogue
from simstudy.core.context import Context
from simstudy.core.errors import InputError, Problems, unknown
from simstudy.core.registry import Function, Trait
from simstudy.core.result import as_results
from simstudy.core.values import VOID, Value
from simstudy.language import indexing
from simstudy.language.binding import bind
from simstudy.language.calls import Call, NamedStatistic, Slot
from simstudy.language.comprehension import compile_comprehension
from simstudy.language.definitions import Definition, compile_call
from simstudy.language.nodes import (
    Conditional,
    Constant,
    Name,
    Operation,
    Selection,
    make_list,
)
from simstudy.language.operator_syntax import compile_operator
from simstudy.language.r_hints import REWRITES, function_advice
from simstudy.language.scope import Node
from simstudy.language.signature import Parameter, signature_of
from simstudy.language.syntax import parse, written

CONSTANTS = {"nan": math.nan, "inf": math.inf, "pi": math.pi}

_SPELLINGS = {"true": "True", "false": "False", "null": "None", "na": "nan"}


@dataclass(frozen=True)
class Vocabulary:
    """The names that expressions may use.

    Attributes
    ----------
    columns
        Each data set's columns. Column `CL` of `crabs` is the variable `crabs.CL`.
    texts
        For a variable, the expressions that define it: its line, or its levels if they are text.
    definitions
        The study's own functions. One whose mistake has been reported is `None`.
    methods
        The methods that can be read, as in `methods.welch`.
    aliases
        For a loop variable, or a function's argument or step, the name that scopes know it by.
    data_columns
        The variables for which `.` stands in a formula that is given no data.
    """

    variables: Collection[str] = ()
    columns: Mapping[str, Collection[str]] = field(default_factory=dict)
    catalogue: Catalogue = field(kw_only=True)
    definitions: Mapping[str, Definition | None] = field(default_factory=dict, kw_only=True)
    methods: Collection[str] = field(default=(), kw_only=True)
    aliases: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    data_columns: Collection[str] = field(default=(), kw_only=True)
    texts: Mapping[str, Collection[str]] = field(default_factory=dict)

    def texts_in(self, tree: ast.expr) -> list[str]:
        """All text that is written in an expression or in the lines that it builds on."""
        found: dict[str, None] = {}
        pending, seen = [tree], set()
        while pending:
            for node in ast.walk(pending.pop()):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    found[node.value] = None
                elif isinstance(node, ast.Name) and node.id not in seen:
                    seen.add(node.id)
                    with suppress(InputError):  # that line reports it
                        pending += map(parse, self.texts.get(node.id, ()))
        return list(found)


class Compiler:
    """Compiles one line. Each mistake goes to `problems`, and leaves a void node.

    Attributes
    ----------
    key, line_key
        For messages: the expression in hand, and the study's line that it serves.
    path
        Within a function, the calls and the step that the positions of random calls start with.
    depth, functions
        How many expressions, and calls of the study's functions enclose the one in hand.
    """

    def __init__(self, vocabulary: Vocabulary, problems: Problems, key: str, address: str) -> None:
        self.vocabulary = vocabulary
        self.problems = problems
        self.key = key
        self.address = address
        self.arguments: dict[str, ast.expr | None] = {}  # of the call that `Syntax` builds for
        self.line_key, self.path = key, ""
        self.depth = self.functions = 0
        self._study_vocabulary = vocabulary
        self._counts: Counter[tuple[str, str]] = Counter()

    def count(self, series: str, everywhere: bool = False) -> int:
        """How many calls of a series came before this one, in this expression or the whole line."""
        counted = "" if everywhere else self.path, series
        self._counts[counted] += 1
        return self._counts[counted] - 1

    def binding(
        self, aliases: Mapping[str, str], texts: Mapping[str, Collection[str]] | None = None
    ) -> Self:
        """A compiler that also knows some local names, which hide any others."""
        inner, known = copy.copy(self), self.vocabulary
        inner.vocabulary = replace(
            known,
            variables=dict.fromkeys([*aliases, *known.variables]),
            columns={name: own for name, own in known.columns.items() if name not in aliases},
            texts={**known.texts, **dict.fromkeys(aliases, ()), **(texts or {})},
            aliases={**known.aliases, **aliases},
        )
        return inner

    def for_function(self) -> Self:
        """A compiler for the body of a function, which sees no local names of its caller."""
        inner = copy.copy(self)
        inner.vocabulary, inner.functions = self._study_vocabulary, self.functions + 1
        return inner

    def starting(self, key: str, path: str) -> Self:
        """A compiler for one step of a function, whose random calls are counted from 0."""
        inner = copy.copy(self)
        inner.key, inner.path = key, path
        return inner

    def compile_text(self, text: str) -> Node:
        with self.problems.at(self.key):
            return self.compile(parse(text))
        return Constant(self.key, VOID)

    def compile(self, tree: ast.expr | None) -> Node:
        node: Node = Constant(self.key, VOID)
        self.depth += 1
        with self.problems.at(self.key):
            node = self._compile(tree or ast.Constant(None))
        self.depth -= 1
        return node

    def _compile(self, tree: ast.expr) -> Node:
        key = self.key
        match tree:
            case ast.Constant(value=bool() | int() | float() | str() | None as value):
                return Constant(key, literal(value))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return Constant(key, literal(-number))
            case ast.Name(id=name):
                return self._name(name)
            case ast.Call():
                return self._call(tree)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._list([self.compile(item) for item in items])
            case ast.ListComp() | ast.GeneratorExp():
                return compile_comprehension(self, tree)
            case ast.Dict():
                return self._mapping(tree)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                if_true, condition = self.compile(body), self.compile(test)  # in reading order
                return Conditional(key, condition, if_true, self.compile(orelse))
            case ast.Attribute(value=owner, attr=name):
                if column := self._column(owner, name):
                    return column
                node = self.compile(owner)
                is_method = isinstance(node, Name) and node.name.startswith("methods.")
                read = _Field(
                    key, partial(_recorded if is_method else indexing.field, name), [node]
                )
                read.entry = name
                return read
            case ast.Subscript(value=owner, slice=selector):
                return self._subscript(owner, selector)
            case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Compare():
                return compile_operator(self, tree)
        raise InputError(f"{written(tree)!r} is not part of the expression language")

    def _name(self, name: str) -> Node:
        variables = self.vocabulary.variables
        if name in variables or name == NamedStatistic.PART:
            return Name(self.key, self.vocabulary.aliases.get(name, name))
        if name in CONSTANTS:
            return Constant(self.key, literal(CONSTANTS[name]))
        if name == "methods" and self.vocabulary.methods:
            raise InputError('name the method, as in methods.welch or methods["welch"]')
        if spelling := _SPELLINGS.get(name.lower()):
            raise InputError(f"unknown variable {name!r}. Write {spelling}")
        if name in self.vocabulary.definitions or name in self.vocabulary.catalogue.functions:
            raise InputError(
                f"{unknown('variable', name, variables)} To call the function, write {name}(...). "
                f'Text goes in quotes: "{name}"'
            )
        raise InputError(unknown("variable", name, variables))

    def _column(self, owner: ast.expr, name: str) -> Node | None:
        """A column of a data set, or one of the `methods`."""
        known = self.vocabulary
        is_methods = isinstance(owner, ast.Name) and owner.id == "methods"
        if is_methods and known.methods and "methods" not in known.variables:
            if name not in known.methods:
                raise InputError(unknown("method", name, known.methods))
            return Name(self.key, f"methods.{name}")
        if not isinstance(owner, ast.Name) or owner.id not in self.vocabulary.columns:
            return None
        if name not in (columns := self.vocabulary.columns[owner.id]):
            raise InputError(f"{owner.id}: {unknown('column', name, columns)}")
        return Name(self.key, f"{owner.id}.{name}")

    def _list(self, items: list[Node]) -> Node:
        values = [item.value for item in items if isinstance(item, Constant)]
        if len(values) == len(items) and all(value is not VOID for value in values):
            return Constant(self.key, make_list(*values))
        return Operation(self.key, make_list, items)

    def _mapping(self, tree: ast.Dict) -> Node:
        keys = [key.value for key in tree.keys if isinstance(key, ast.Constant)]
        if len({key for key in keys if isinstance(key, str)}) != len(tree.keys):
            raise InputError('the keys of a mapping must be distinct and in quotes: {"a": ...}')
        values = [self.compile(value) for value in tree.values]
        return Operation(self.key, lambda *v, context: dict(zip(keys, v, strict=True)), values)

    def _subscript(self, owner: ast.expr, selector: ast.expr) -> Node:
        match selector:
            case ast.Constant(value=str() as name) if column := self._column(owner, name):
                return column
        children = [self.compile(owner)]
        for part in selector.elts if isinstance(selector, ast.Tuple) else [selector]:
            if isinstance(part, ast.Slice):
                bounds = [self.compile(bound) for bound in (part.lower, part.upper, part.step)]
                children.append(Operation(self.key, lambda *b, context: indexing.Slice(*b), bounds))
            else:
                children.append(self.compile(part))
        selection = Selection(self.key, indexing.index, children)
        if isinstance(selector, ast.Constant) and isinstance(selector.value, str):
            selection.entry = selector.value
        return selection

    def _call(self, tree: ast.Call) -> Node:
        if isinstance(tree.func, ast.Name) and tree.func.id in self.vocabulary.definitions:
            definition = self.vocabulary.definitions[tree.func.id]
            return compile_call(self, definition, tree) if definition else Constant(self.key, VOID)
        try:
            function = self.function(tree.func)
            bound = bind(function, tree)
        except InputError:
            known = self.vocabulary.catalogue.functions
            for argument in [*tree.args, *(keyword.value for keyword in tree.keywords)]:
                if not (isinstance(argument, ast.Name) and argument.id in known):
                    self.compile(argument)  # for their own mistakes
            raise
        if function.has(Trait.COMPILES):
            trees = {parameter.name: given for parameter, _, given in bound}
            node: Node = function.implementation(**trees, compiler=self)
            return node
        signature, position = signature_of(function), ""
        if signature.streams_name is not None:
            # Calls that may not draw are counted apart, so adding one moves no other's stream.
            series = "python" if function.draws_unseen else "draw"
            position = f"{self.path}{series} {self.count(series)}"
        slots = []
        for parameter, keyword, given in bound:
            self.arguments = {each.name: argument for each, _, argument in bound}
            slots.append(Slot(parameter, keyword, self._argument(parameter, given)))
        return Call(self.key, function, slots, self.address, position)

    def _argument(self, parameter: Parameter, tree: ast.expr | None) -> Node:
        if tree is None:
            return Constant(self.key, parameter.default)
        with self.problems.at(self.key):
            if parameter.syntax is not None:
                node: Node = parameter.syntax.build(self, tree)
                return node
            if parameter.takes_function:
                call = ast.Call(tree, [ast.Name(NamedStatistic.PART)], [])
                return NamedStatistic(self.key, self._call(call))
            return self.compile(tree)
        return Constant(self.key, VOID)

    def function(self, tree: ast.expr) -> Function:
        known, namespace = self.vocabulary.catalogue.functions, self.vocabulary.catalogue.namespace
        match tree:
            case ast.Name(id=name) if name in self.vocabulary.definitions:
                raise InputError(f"a formula cannot call {name}. Name its value on a line")
            case ast.Name(id=name) if function := known.get(name):
                return function
            case ast.Attribute(value=ast.Name(id=prefix), attr=name) if namespace(prefix):
                if name in (members := namespace(prefix)):
                    return members[name]
                raise InputError(unknown(f"{prefix} function", name, members))
            case ast.Attribute(attr=name) if name in known and not _from_r(tree, known):
                raise InputError(f"write {name}(...) alone, not {written(tree)}(...)")
            case ast.Name() | ast.Attribute():
                advice = self.vocabulary.catalogue.advice.get(written(tree)) or function_advice(
                    written(tree), sorted({*known, *self.vocabulary.definitions})
                )
                raise InputError(f"unknown function {written(tree)!r}. {advice}")
        raise InputError(f"{written(tree)!r} is not the name of a function")


class _Field(Selection):
    def packable_children(self) -> tuple[Node, ...]:
        return self.children


def _recorded(name: str, method: Value, context: Context) -> Value:
    """A field of a method. One that gives a number or a truth value has the field it records."""
    if isinstance(method, Batch) and method.ndim == 0:
        method = as_results(method)[""]
    return indexing.field(name, method, context)


def literal(value: object) -> Value:
    """A plain Python value, such as a factor's level, as a value of the language."""
    if isinstance(value, tuple | list):
        return make_list(*map(literal, value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Batch.shared(value) if isinstance(value, bool) else value
    if isinstance(value, int) and value.bit_length() > 1023:
        raise InputError("a number is past the largest, about 1.8e308")
    return Batch([float(value)], kind=Kind.WHOLE if isinstance(value, int) else Kind.NUMBER)


def _from_r(tree: ast.Attribute, functions: Collection[str]) -> bool:
    """Whether a dotted name, such as `weighted.mean`, is R's for one of our functions."""
    name = written(tree)
    return name in REWRITES or name.replace(".", "_") in functions
