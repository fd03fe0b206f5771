"""The methods of a study, applied once to real data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError, Problems, unknown
from simstudy.core.result import EVENT, RESULT_FIELDS, Result, as_results
from simstudy.core.values import VOID, Value, noun_of
from simstudy.language.compiler import Compiler, Vocabulary, literal
from simstudy.language.definitions import without_cycles
from simstudy.language.elements import Elements
from simstudy.language.nested import replicates_of
from simstudy.language.program import Program
from simstudy.language.scope import Line, Node, Outcome, Scope, Setting
from simstudy.providers.user_code import UserCode
from simstudy.render.tables.printing import table_text
from simstudy.study.code import read_code
from simstudy.study.functions import read_functions
from simstudy.study.given import PythonObjects
from simstudy.study.selection import compared_with_text
from simstudy.tables.load import columns_of, incomplete_rows, load_frame

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DataSource: TypeAlias = "str | Path | pd.DataFrame"

_MOST_ELEMENTS = 10_000


@dataclass(frozen=True)
class Request:
    """What to compute. `lets` name steps and functions that the expressions and `where` may use."""

    expressions: Sequence[str | Callable[..., Any]]
    lets: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    seed: int = 0
    confidence: float = 0.95
    python: Sequence[str | Path | Callable[..., Any]] = ()
    r: Sequence[str | Path] = ()


@dataclass(frozen=True)
class Finding:
    """One target of one expression. If it failed, its result has no fields."""

    expression: str
    target: str
    result: Result
    error: str | None
    warning: str | None


@dataclass(frozen=True, repr=False)
class Findings:
    rows_used: int
    found: Sequence[Finding]

    @property
    def failed(self) -> bool:
        return any(finding.error for finding in self.found)

    def columns(self) -> dict[str, list[Any]]:
        """The table: a row for each expression and target, with every result field."""
        fields = dict.fromkeys([*RESULT_FIELDS, *(n for f in self.found for n in f.result.fields)])
        numbers = {
            name: [float(f.result[name][0]) if name in f.result else np.nan for f in self.found]
            for name in fields
        }
        before, after = (
            {name: [getattr(finding, name) for finding in self.found] for name in names}
            for names in (("expression", "target"), ("error", "warning"))
        )
        return before | {k: v for k, v in numbers.items() if k not in before | after} | after

    def resampled(self, which: int | str = 0, target: str | None = None) -> Floats:
        """The resampled values of an expression, given by its text or its position."""
        expressions = list(dict.fromkeys(finding.expression for finding in self.found))
        if which not in (*expressions, *range(-len(expressions), len(expressions))):
            raise InputError(unknown("expression", which, expressions))
        text = expressions[which] if isinstance(which, int) else which
        results = {f.target: f.result for f in self.found if f.expression == text}
        if target is None and len(results) == 1:
            (target,) = results
        if target is None or target not in results:
            raise InputError(unknown("target", target, results))
        if (values := getattr(results[target], "resampled", None)) is None:
            raise InputError(f"{text} has no resampled values")
        return np.ravel(values)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each expression and target."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def plot(self) -> "Figure":
        """Each resampling distribution, or if there is none the estimates and their intervals."""
        from simstudy.commands.analyze.plot import findings_figure

        return findings_figure(self)

    def __repr__(self) -> str:
        from simstudy.commands.analyze.text import findings_displays, findings_remarks

        return table_text({}, "table", findings_displays(self)) + "\n".join(findings_remarks(self))


def analyze_data(source: DataSource, request: Request) -> Findings:
    """Evaluate each expression with the data's columns as variables."""
    _check(request)
    frame = load_frame(source)
    problems, columns, given = Problems(), columns_of(frame), PythonObjects()
    steps = {name: text for name, text in request.lets.items() if "(" not in name}
    functions = read_functions({k: v for k, v in request.lets.items() if k not in steps}, problems)
    names = [*columns, *steps, "confidence"]
    expressions = [
        given.call(given.by_its_name(each), names) if callable(each) else each
        for each in request.expressions
    ]
    python, r = list(map(str, given.listed(request.python))), list(map(str, request.r))
    listed = read_code(Path.cwd(), given, problems, python, r)
    problems.raise_any()
    with UserCode(listed) as code:
        texts = {name: [text] for name, text in steps.items()}
        definitions = without_cycles(functions, problems)
        vocabulary = Vocabulary(
            names,
            {},
            texts,
            catalogue=code.catalogue,
            definitions=definitions,
            data_columns=[*columns],
        )
        compiled = partial(_compiled, vocabulary, columns, problems)
        for name in request.lets.keys() & columns.keys():
            problems.add(f"let {name}", f"{name!r} is a column already. Choose another name")
        lines = [Line("data", n, compiled(f"let {n}", f"data.{n}", x)) for n, x in steps.items()]
        # One address for all, so that an expression's resamples do not depend on its neighbours.
        nodes = {text: compiled(text, "methods.analysis", text) for text in expressions}
        where = None if request.where is None else compiled("where", "where", request.where)
        program = Program(lines, problems)
        problems.raise_any()
        return _evaluate(frame, columns, program, nodes, where, request)


def _evaluate(
    frame: "pd.DataFrame",
    columns: Mapping[str, Batch],
    program: Program,
    nodes: Mapping[str, Node],
    where: Node | None,
    request: Request,
) -> Findings:
    """Evaluate the compiled expressions on the rows that `where` keeps."""
    problems = Problems()
    if where is not None:
        outcome = _scope(program, columns, request, problems).outcome(where)
        problems.raise_any()
        frame = _kept(frame, outcome)
        columns = columns_of(frame)
    scope = _scope(program, columns, request, problems)
    found: list[Finding] = []
    for text, node in nodes.items():
        with problems.at(text):
            incomplete = incomplete_rows(columns, program.upstream(node))
            found += _findings(text, scope.whole_outcome(node), incomplete)
    problems.raise_any()
    return Findings(len(frame), found)


def _compiled(
    vocabulary: Vocabulary,
    columns: Mapping[str, Batch],
    problems: Problems,
    key: str,
    address: str,
    text: str,
) -> Node:
    """Compile an expression, and refuse to compare a column with a word that it never holds."""
    for name, word in compared_with_text(text):
        if name in columns and word not in (levels := columns[name].levels or [word]):
            problems.add(key, unknown(f"value of {name}", word, levels))
    return Compiler(vocabulary, problems, key, address).compile_text(text)


def _check(request: Request) -> None:
    if not request.expressions:
        raise InputError("give at least one expression, such as 't_test(x)'")
    if not 0 < request.confidence < 1:
        raise InputError(f"confidence must be between 0 and 1, not {request.confidence}")


def _scope(
    program: Program, columns: Mapping[str, Batch], request: Request, problems: Problems
) -> Scope:
    setting = Setting(
        program.variables, request.seed, confidence=request.confidence, problems=problems
    )
    data = Scope(setting, {"confidence": literal(request.confidence), **columns})
    return replicates_of(data, np.zeros(1, np.int64), program.per_replicate)


def _kept(frame: "pd.DataFrame", outcome: Outcome) -> "pd.DataFrame":
    """The rows where the condition is true, without the categories that they lack."""
    flags, faults = outcome
    if faults.errors is not None:
        raise InputError(f"where: {faults.errors[0]}")
    is_mask = isinstance(flags, Batch) and flags.kind is Kind.TRUTH and flags.ndim == 1
    if not is_mask or len(flags.row(0)) != len(frame):
        raise InputError(f"where: it must be true or false for each row, not {noun_of(flags)}")
    kept: pd.DataFrame = frame[flags.row(0) == 1].copy()
    if kept.empty:
        raise InputError("where: it holds in no row")
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept


def _findings(text: str, outcome: Outcome, incomplete: str | None) -> list[Finding]:
    value, faults = outcome
    error, warning = (None if m is None else m[0] for m in (faults.errors, faults.warnings))
    if error or value is VOID:
        return [Finding(text, "", Result({}), error, warning)]
    results = as_results(_by_element(value))
    return [
        Finding(text, target, result, None, _both(warning or _missing(result), incomplete))
        for target, result in results.items()
    ]


def _both(first: str | None, second: str | None) -> str | None:
    return "; ".join(filter(None, [first, second])) or None


def _by_element(value: Value) -> Value:
    """A list, a vector or a matrix shows as a target for each position, within a mapping too."""
    if isinstance(value, dict):
        parts = {key: _by_element(part) for key, part in value.items()}
        lengths = {int(part.sizes[0]) if _is_numbers(part, 1) else None for part in value.values()}
        if value.keys() <= set(RESULT_FIELDS) and len(lengths) == 1 and None not in lengths:
            places = next(iter(parts.values()))  # of several predictions, say
            return {at: {key: part[at] for key, part in parts.items()} for at in places}
        return parts
    if _is_numbers(value, 2):
        _check_count((matrix := value.row(0)).size)
        return {f"{i}, {j}": value.like([cell]) for (i, j), cell in np.ndenumerate(matrix)}
    if not _is_numbers(value, 1) and not isinstance(value, Elements):
        return value
    listed = Elements.of(value, 1)
    _check_count(len(positions := listed.positions.row(0)))
    return {str(place): _by_element(listed.at(Batch([at]))) for place, at in enumerate(positions)}


def _is_numbers(value: Value, ndim: int) -> bool:
    return isinstance(value, Batch) and value.ndim == ndim and value.kind is not Kind.TEXT


def _check_count(count: int) -> None:
    if count > _MOST_ELEMENTS:
        raise InputError(f"it gives {count:,} values, and {_MOST_ELEMENTS:,} can be shown")


def _missing(result: Result) -> str | None:
    if any(name in result and np.isnan(result[name][0]) for name in ("estimate", EVENT)):
        return "the result is missing. To leave out missing data, select `not isnan(column)`"
    return result.no_interval if result.lacks_interval().any() else None
