"""The study's own `functions`. Each call is compiled anew, so that it has its own streams."""

import ast
import graphlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from simstudy.core.arrays import Ints
from simstudy.core.context import Faults
from simstudy.core.counts import accepted_column, rejected_column
from simstudy.core.errors import InputError, Problems
from simstudy.core.limits import MAX_FUNCTION_CALLS, MAX_NESTING
from simstudy.core.values import Value
from simstudy.language.attempts import draw_until
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Binder, LocalName, Name, is_mistaken
from simstudy.language.program import Program
from simstudy.language.scope import Line, Node, Scope, downstream
from simstudy.language.syntax import parse, written
from simstudy.streams.address import Repeats

if TYPE_CHECKING:
    from simstudy.language.compiler import Compiler


@dataclass(frozen=True)
class Definition:
    """A function as written. `head` is its name and parameters, as in `ipw(score, trim=0)`.

    Attributes
    ----------
    parameters
        Each one's default, or `None` if it has none.
    """

    name: str
    head: str
    parameters: Mapping[str, str | None]
    value: str
    steps: Mapping[str, str] = field(default_factory=dict)
    conditions: Sequence[str] = ()

    def __str__(self) -> str:
        steps = [f"{name} = {text}" for name, text in self.steps.items()]
        conditions = (
            [f"drawn again until {' and '.join(self.conditions)}"] if self.conditions else []
        )
        return (
            f"{self.value}, where {'; '.join([*steps, *conditions])}"
            if steps or conditions
            else self.value
        )

    @property
    def texts(self) -> list[str]:
        """All its expressions."""
        defaults = filter(None, self.parameters.values())
        return [*defaults, *self.steps.values(), *self.conditions, self.value]


def parse_head(head: str) -> tuple[str, dict[str, str | None]]:
    """The name and the parameters of `ipw(score, trim=0)`."""
    try:
        tree: ast.expr | None = parse(head)
    except InputError:
        tree = None
    match tree:
        case ast.Call(func=ast.Name(id=name), args=required, keywords=optional):
            parameters: dict[str, str | None] = {
                tree.id: None for tree in required if isinstance(tree, ast.Name)
            }
            parameters |= {k.arg: ast.unparse(k.value) for k in optional if k.arg}
            if len(parameters) == len(required) + len(optional):
                return name, parameters
    raise InputError(
        "a function is written with its name and distinct parameters, "
        "as in `ipw(score)`, `trial(n, effect=0)` or `noise()`"
    )


def without_cycles(
    definitions: Mapping[str, Definition], problems: Problems
) -> dict[str, Definition | None]:
    """Report each function that cannot be read or that calls itself, which becomes `None`."""
    sound: dict[str, Definition | None] = dict.fromkeys(definitions)
    calls: dict[str, set[str]] = {}
    for name, definition in definitions.items():
        with problems.at(f"functions.{name}"):
            trees = (tree for text in definition.texts for tree in ast.walk(parse(text)))
            called = (tree.func for tree in trees if isinstance(tree, ast.Call))
            calls[name] = {tree.id for tree in called if isinstance(tree, ast.Name)}
            sound[name] = definition
    while True:
        try:
            graphlib.TopologicalSorter({n: sorted(own) for n, own in calls.items()}).prepare()
            return sound
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            problems.add(
                f"functions.{cycle[0]}",
                f"a function cannot call itself: {' calls '.join(cycle)}. To repeat a step, "
                "write [... for i in range(k)], and to draw again, `require`",
            )
            sound[cycle[0]] = None
            del calls[cycle[0]]


class FunctionCall(Binder):
    """A call, whose arguments and steps are lines that only its body can read.

    `series` names the streams of its attempts.
    """

    def __init__(
        self,
        key: str,
        definition: Definition,
        series: str,
        arguments: Sequence[Line],
        steps: Sequence[Line],
        conditions: Sequence[Node],
        value: Node,
    ) -> None:
        self.lines = {line.name: line for line in (*arguments, *steps)}
        nodes = [*(line.node for line in self.lines.values()), *conditions, value]
        super().__init__(key, nodes, self.lines)
        self.definition, self.series = definition, series
        self.conditions, self.value = conditions, value
        self.unnamed_draw = value.unnamed_draw
        self._redrawn = downstream({line.name: line for line in steps}, frozenset())
        if conditions:
            self.counts = (rejected_column(definition.name), accepted_column(definition.name))

    def compute(self, scope: Scope, faults: Faults) -> Value:
        inner = scope.defining(self.lines)
        if self.conditions:
            inner = self._accepted(inner, faults)
        scope.keep(inner)
        if scope.setting.checking:
            for name in self.lines:
                inner.lookup(name)
        own = faults.only_failed()
        value = inner.compute(self.value, own)
        faults.absorb(own.prefixed(f"{self.value.key}: "))
        scope.widest = max(scope.widest, inner.widest)
        return value

    def _accepted(self, scope: Scope, faults: Faults) -> Scope:
        def scope_of(rows: Ints, attempts: Ints) -> InnerScope:
            repeats = Repeats(self.series, attempts)
            return InnerScope(scope, rows, None, self._redrawn, repeats=repeats)

        found = draw_until(self.conditions, scope_of, ~faults.failed)
        faults.absorb(found.faults)
        rejected, accepted = self.counts
        faults.count(self, rejected, found.rejected)
        faults.count(self, accepted, ~found.faults.failed)
        return found.scope


def compile_call(compiler: "Compiler", definition: Definition, tree: ast.Call) -> Node:
    if compiler.count("expansion", everywhere=True) >= MAX_FUNCTION_CALLS:
        raise InputError(f"its functions make more than {MAX_FUNCTION_CALLS:,} calls")
    if compiler.depth > MAX_NESTING // 2:
        raise InputError(f"its functions are nested more than {MAX_NESTING // 2} deep")
    name, call = definition.name, f"in the call {written(tree)} of {compiler.line_key}"
    path = f"{compiler.path}call {name} {compiler.count(f'call {name}')}\n"

    def key_of(part: str) -> str:
        is_plain = part == "value" and not (definition.steps or definition.conditions)
        return f"functions.{name}{'' if is_plain else f'.{part}'}, {call}"

    def compiled(body: "Compiler", part: str, text: str, number: str = "") -> Node:
        return body.starting(key_of(part), f"{path}{part}{number}\n").compile_text(text)

    given, outside = _given(definition, tree), compiler.for_function()
    nodes = {parameter: compiler.compile(argument) for parameter, argument in given.items()}
    for parameter, default in definition.parameters.items():
        if parameter not in given and default is not None:
            nodes[parameter] = compiled(outside, parameter, default)
            given[parameter] = parse(default)
    # A variable that is passed keeps its name, so resampling it moves what is computed from it.
    names = {p: node.name if type(node) is Name else LocalName(p) for p, node in nodes.items()}
    names |= {step: LocalName(step) for step in definition.steps}
    texts = {p: list(map(repr, compiler.vocabulary.texts_in(tree))) for p, tree in given.items()}
    body = outside.binding(names, texts | {s: [t] for s, t in definition.steps.items()})
    arguments = [_line(names[p], node) for p, node in nodes.items() if type(node) is not Name]
    steps = [_line(names[s], compiled(body, s, text)) for s, text in definition.steps.items()]
    conditions = [
        compiled(body, "require", text, f" {place}")
        for place, text in enumerate(definition.conditions)
    ]
    value = compiled(body, "value", definition.value)
    program = Program(steps, compiler.problems)
    for condition in conditions:
        if not (
            condition.fresh or condition.names & program.per_replicate or is_mistaken(condition)
        ):
            raise InputError(f"the `require` of {name} reads no step that draws")
    ordered = list(program.variables.values())
    series = f"attempt {body.functions}"
    node = FunctionCall(compiler.key, definition, series, arguments, ordered, conditions, value)
    below = max((program.depth(line.node) for line in arguments), default=0)
    node.depth = below + max(map(program.depth, node.children))
    return node


def _given(definition: Definition, call: ast.Call) -> dict[str, ast.expr]:
    """The arguments of a call by parameter, in the order written."""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if len(keywords) < len(call.keywords):
        raise InputError(f"{definition.name}: write each argument out once, without * or **")
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    declared = [
        inspect.Parameter(name, kind, default=default or empty)
        for name, default in definition.parameters.items()
    ]
    try:
        inspect.Signature(declared).bind(*call.args, **keywords)
    except TypeError as error:
        raise InputError(f"{written(call)}: {error}. It is called as {definition.head}") from None
    return dict(zip(definition.parameters, call.args, strict=False)) | keywords


def _line(name: str, node: Node) -> Line:
    return Line("functions", name, node)
