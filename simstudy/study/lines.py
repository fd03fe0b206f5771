"""Compiling every expression of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from simstudy.core.errors import Problems
from simstudy.language.compiler import Compiler, Vocabulary
from simstudy.language.definitions import Definition
from simstudy.language.program import PARAMETERS
from simstudy.language.scope import Line, Node
from simstudy.study.model import Factor, Study, Truth
from simstudy.study.selection import check_labels


@dataclass(frozen=True)
class CompiledMethod:
    """A method's line, and its truth: none, one for all targets, or one for each."""

    line: Line
    truth: Node | Mapping[str, Node] | None

    @property
    def truth_nodes(self) -> list[Node]:
        if isinstance(self.truth, Mapping):
            return list(self.truth.values())
        return [] if self.truth is None else [self.truth]


@dataclass(frozen=True)
class Lines:
    """`labelled` has a line for each level of each factor with labels.

    `variables` include the methods that other lines read, and `conditions` are those of `require`.
    """

    variables: tuple[Line, ...]
    labelled: Mapping[str, Mapping[str, Line]]
    methods: Mapping[str, CompiledMethod]
    conditions: tuple[Line, ...]

    @property
    def nodes(self) -> list[Node]:
        levels = [line for lines in self.labelled.values() for line in lines.values()]
        methods = self.methods.values()
        lines = [*self.variables, *levels, *self.conditions, *(method.line for method in methods)]
        return [line.node for line in lines] + [n for method in methods for n in method.truth_nodes]


def compile_lines(study: Study, vocabulary: Vocabulary, problems: Problems) -> Lines:
    compiler = _LineCompiler(study.scenarios.factors, vocabulary, problems)
    labelled = {
        factor.name: {
            label: compiler.line("grid", factor.name, text, label)
            for label, text in factor.expressions.items()
        }
        for factor in study.scenarios.factors
        if factor.expressions is not None
    }
    variables = [compiler.line(PARAMETERS, name, text) for name, text in study.parameters.items()]
    variables += [compiler.line("data", name, text) for name, text in study.data.items()]
    variables += [compiler.line("steps", name, text) for name, text in study.steps.items()]
    conditions = [compiler.line("require", str(i), text) for i, text in enumerate(study.require)]
    for name, definition in study.functions.items():
        with problems.at(f"functions.{name}"):
            _check_labels_in(definition, study)
    common = compiler.truth("truth", study.truth)
    methods = {
        name: CompiledMethod(
            compiler.line("methods", name, method.value),
            compiler.truth(f"methods.{name}.truth", method.truth) or common,
        )
        for name, method in study.methods.items()
    }
    lines = Lines(tuple(variables), labelled, methods, tuple(conditions))
    read = frozenset().union(*(node.names for node in lines.nodes))
    variables += [methods[m].line for m in vocabulary.methods if f"methods.{m}" in read]
    return replace(lines, variables=tuple(variables))


def _check_labels_in(definition: Definition, study: Study) -> None:
    local = {*definition.parameters, *definition.steps}
    for text in definition.texts:
        check_labels([f for f in study.scenarios.factors if f.name not in local], text)


@dataclass(frozen=True)
class _LineCompiler:
    factors: Sequence[Factor]
    vocabulary: Vocabulary
    problems: Problems

    def line(self, section: str, name: str, text: str, label: str | None = None) -> Line:
        address = f"{section}.{name}"
        key = address if label is None else f"{address}.{label}"
        key = f"require {text}" if section == "require" else key
        return Line(section, name, self._node(key, address, text), label, text)

    def truth(self, key: str, written: Truth | None) -> Node | Mapping[str, Node] | None:
        if isinstance(written, Mapping):
            return {name: self._truth(f"{key}.{name}", text) for name, text in written.items()}
        return None if written is None else self._truth(key, written)

    def _truth(self, key: str, text: str) -> Node:
        node = self._node(key, "truth", text)
        if node.draws:
            message = "the truth cannot draw. Draw under parameters or data, and name it"
            self.problems.add(key, message)
        return node

    def _node(self, key: str, address: str, text: str) -> Node:
        with self.problems.at(key):
            check_labels(self.factors, text)
        return Compiler(self.vocabulary, self.problems, key, address).compile_text(text)
