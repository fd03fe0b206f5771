"""A study made ready to evaluate: compiled, with its data sets loaded."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.batch import Batch
from simstudy.core.catalogue import Catalogue
from simstudy.core.counts import REJECTED
from simstudy.core.errors import InputError, Problems
from simstudy.core.originals import as_data_set
from simstudy.core.values import VOID, Value, row_groups
from simstudy.language.attempts import accepted_replicates
from simstudy.language.compiler import Vocabulary, literal
from simstudy.language.definitions import without_cycles
from simstudy.language.nested import InnerScope, replicates_of
from simstudy.language.program import PARAMETERS, Program
from simstudy.language.scope import Line, Node, Scope, Setting, walk
from simstudy.measures.bootstrapped import user_measures
from simstudy.measures.registry import Measure, parse_measure
from simstudy.streams.address import level_text
from simstudy.study.exact import Outcomes, check_listable, list_outcomes, screened
from simstudy.study.grid import MISTAKEN
from simstudy.study.lines import compile_lines
from simstudy.study.measures import check_measures, listed_measures, null_codes
from simstudy.study.model import Study
from simstudy.study.names import LEVEL_SETTINGS
from simstudy.study.packing import can_pack, structural_names
from simstudy.study.reading_order import (
    check_analysis_comes_last,
    check_conditions_draw,
    check_methods_are_there,
)
from simstudy.study.selection import select
from simstudy.tables.load import columns_of, load_frame


class ScenarioScope(Scope):
    """A row for each of some scenarios of one pack, of which `first` is the first."""

    def __init__(self, setting: Setting, values: Mapping[str, Value], scenarios: Ints) -> None:
        super().__init__(setting, values, len(scenarios))
        self.first = int(scenarios[0])


class Design:
    """Gives the scopes in which a study's lines are evaluated. Mistakes go to `problems`.

    Attributes
    ----------
    applies
        For each method, the scenarios in which it runs.
    datasets
        The columns of each data set. They are loaded unless given.
    measures
        Those that the study names. If it names none, the usual ones are meant.
    user_measures
        Those that its code defines, by name.
    """

    def __init__(
        self,
        study: Study,
        catalogue: Catalogue,
        problems: Problems,
        datasets: dict[str, Value] | None = None,
    ) -> None:
        self.study = study
        self.catalogue = catalogue
        self.factors = {factor.name: factor for factor in study.scenarios.factors}
        self._factor_values = {name: factor.values for name, factor in self.factors.items()}
        self.datasets = datasets = datasets or _load_datasets(study, problems)
        settings = {name: getattr(study, name) for name in LEVEL_SETTINGS}
        self._constants = {name: literal(value) for name, value in settings.items()}
        self._constants |= datasets | _columns(datasets)
        names = [*self.factors, *study.parameters, *datasets, *study.data, *study.steps, *settings]
        columns = {name: data for name, data in datasets.items() if data is not VOID}
        self.vocabulary = Vocabulary(
            dict.fromkeys(names),
            columns,
            _texts(study),
            catalogue=catalogue,
            definitions=without_cycles(study.functions, problems),
            methods=() if "methods" in names else study.methods,
        )
        self.lines = compile_lines(study, self.vocabulary, problems)
        self.applies = {name: _applies(study, name, problems) for name in study.methods}
        self.user_measures = user_measures(catalogue, problems)
        self.measures = listed_measures(study, self.user_measures, problems)
        check_measures(self.measures, study, problems)
        self._programs, self._variant = self._compile_variants(problems)
        self.stream_factors = cache(self._find_stream_factors)
        self._level_texts = cache(lambda name: list(map(level_text, self.factors[name].levels)))
        self._outcomes = lru_cache(maxsize=4)(self._list_outcomes)
        if study.exact:
            check_listable(self.lines, problems)

    @cached_property
    def replicates(self) -> Ints:
        """How many each scenario has. In an exact study they are its outcomes."""
        count = len(self.study.scenarios)
        if not self.study.exact:
            return np.full(count, self.study.replicates)
        return np.array([len(self._outcomes(scenario).weights) for scenario in range(count)])

    @cached_property
    def costly(self) -> bool:
        return any(node.costly for node in self.lines.nodes)

    @property
    def has_truth(self) -> bool:
        return any(method.truth is not None for method in self.lines.methods.values())

    def measure(self, text: str) -> Measure:
        """A measure by its text, or by the name that the study gives it."""
        measure = parse_measure(text, self.user_measures | {own.name: own for own in self.measures})
        null_codes(self.study.scenarios, measure)
        return measure

    def program(self, scenario: int) -> Program:
        """The lines of a scenario, which depend on the labels of its levels."""
        return self._programs[int(self._variant[scenario])]

    def variants(self) -> list[tuple[Program, Ints]]:
        """Each program, with the scenarios that it serves."""
        return [(self.program(rows[0]), rows) for rows in row_groups([self._variant])]

    def methods_in(self, scenario: int) -> tuple[str, ...]:
        return tuple(name for name, applies in self.applies.items() if applies[scenario])

    def counted(self, scenario: int, method: str) -> list[tuple[Node | None, str]]:
        """The calls whose counts a method stores, each with its column. `None` is `require`."""
        program, node = self.program(scenario), self.lines.methods[method].line.node
        read = program.upstream(node)
        roots = [node, *(line.node for name, line in program.variables.items() if name in read)]
        calls = dict.fromkeys(call for root in roots for call in walk(root) if call.counts)
        own = [(call, column) for call in calls for column in call.counts]
        return [(None, REJECTED), *own] if self.lines.conditions else [*own]

    @cached_property
    def packs(self) -> list[Ints]:
        """All scenarios, in groups whose members can share a batch."""
        codes = self.study.scenarios.codes
        fixed = self._unpackable_factors()
        keys = [codes[:, place] for place, name in enumerate(self.factors) if name in fixed]
        groups = row_groups([self._variant, *keys, *self.applies.values()]) if len(codes) else ()
        return sorted(groups, key=lambda group: group[0])

    def scenario_scope(
        self, scenarios: Ints, problems: Problems | None = None, checking: bool = False
    ) -> Scope:
        """The scope with a row for each of some scenarios of one pack."""
        program, codes = self.program(scenarios[0]), self.study.scenarios.codes[scenarios]
        columns = dict(zip(self.factors, codes.T.tolist(), strict=True))
        values = dict(self._constants)
        for name, factor in self.factors.items():
            if factor.levels is MISTAKEN and name not in LEVEL_SETTINGS:
                values[name] = VOID  # so that its mistake brings no others after it
            elif factor.expressions is None:
                levels = [self._factor_values[name][code] for code in columns[name]]
                values[name] = literal(levels[0]) if len(set(levels)) == 1 else Batch.of(levels)

        def stream_levels(address: str) -> Mapping[str, Sequence[str]]:
            used = self.stream_factors(program, address)
            return {name: [self._level_texts(name)[c] for c in columns[name]] for name in used}

        setting = Setting(
            program.variables,
            self.study.seed,
            stream_levels,
            float(values["confidence"].data[0]),
            problems,
            checking,
            self.factors.keys(),
        )
        return ScenarioScope(setting, values, scenarios)

    def replicate_scope(self, parent: Scope, scenario: int, replicates: Ints) -> InnerScope:
        """The same replicates of each of a scope's scenarios, of which `scenario` is one."""
        program, exact = self.program(scenario), self.study.exact
        conditions = [line.node for line in self.lines.conditions]
        if exact and not parent.setting.checking:
            return screened(parent, program, conditions, self._outcomes(scenario), replicates)
        scope = replicates_of(parent, replicates, program.per_replicate)
        return accepted_replicates(scope, conditions, retry=not exact) if conditions else scope

    def _list_outcomes(self, scenario: int) -> Outcomes:
        parent = self.scenario_scope(np.array([scenario]), found := Problems())
        try:
            outcomes = list_outcomes(parent, self.program(scenario), self.lines.conditions)
            found.raise_any()
        except InputError as error:
            place = self.study.scenarios.describe(scenario)
            raise InputError(f"{error} (where {place})" if place else str(error)) from error
        return outcomes

    def _compile_variants(self, problems: Problems) -> tuple[list[Program], Ints]:
        scenarios = self.study.scenarios
        keys = [scenarios.codes[:, list(self.factors).index(n)] for n in self.lines.labelled]
        variant = np.zeros(len(scenarios), np.int64)
        programs: list[Program] = []
        for rows in row_groups([variant.copy(), *keys]) if len(scenarios) else ():
            levels = scenarios.levels(rows[0])
            chosen = [lines[str(levels[name])] for name, lines in self.lines.labelled.items()]
            variant[rows] = len(programs)
            programs.append(program := Program([*chosen, *self.lines.variables], problems))
            check_analysis_comes_last(program, self.lines, problems)
            check_conditions_draw(program, self.lines, problems)
            check_methods_are_there(program, rows, self.lines, self.applies, scenarios, problems)
        return programs, variant

    def _find_stream_factors(self, program: Program, address: str) -> list[str]:
        """The factors that drawn data or this line use, less those in `share_draws`.

        A parameter in `share_draws` has only the factors that it uses itself.
        """
        methods = [method.line for method in self.lines.methods.values()]
        lines: list[Line] = [*program.variables.values(), *self.lines.conditions, *methods]
        stands_alone = address in (f"{PARAMETERS}.{name}" for name in self.study.share_draws)
        in_data = {line.name for line in program.variables.values() if line.section == "data"}
        in_data = in_data.union(*(program.upstream(program.variables[n].node) for n in in_data))
        used: set[str] = set()
        for line in lines:
            is_data = line.section not in (PARAMETERS, "methods") and line.name in in_data
            if (is_data and line.node.draws and not stands_alone) or line.address == address:
                used |= program.upstream(line.node) | ({line.name} if line.label else set())
        return [n for n in self.factors if n in used and n not in self.study.share_draws]

    def _unpackable_factors(self) -> set[str]:
        fixed = set(LEVEL_SETTINGS)
        for name, factor in self.factors.items():
            if not all(type(level) in (int, float) for level in factor.levels):
                fixed.add(name)
        for program in self._programs:
            if self.study.exact or not can_pack(program, self.lines.nodes):
                return set(self.factors)
            fixed |= structural_names(program, self.lines.nodes)
        return fixed


def _texts(study: Study) -> dict[str, list[str]]:
    """The expressions that each name can stand for, among which a model finds its formulas."""
    lines = {**study.parameters, **study.data, **study.steps}
    texts = {name: [text] for name, text in lines.items()}
    for factor in study.scenarios.factors:
        words = [repr(level) for level in factor.levels if isinstance(level, str)]
        texts[factor.name] = list(factor.expressions.values()) if factor.expressions else words
    return texts


def _load_datasets(study: Study, problems: Problems) -> dict[str, Value]:
    datasets: dict[str, Value] = dict.fromkeys(study.datasets, VOID)
    for name, source in study.datasets.items():
        with problems.at(f"datasets.{name}"):
            datasets[name] = as_data_set(columns_of(load_frame(source)))
    return datasets


def _columns(datasets: Mapping[str, Value]) -> dict[str, Value]:
    loaded = {name: data for name, data in datasets.items() if data is not VOID}
    return {f"{name}.{c}": values for name, data in loaded.items() for c, values in data.items()}


def _applies(study: Study, method: str, problems: Problems) -> Bools:
    if (where := study.methods[method].where) is not None and len(study.scenarios):
        with problems.at(f"methods.{method}.where"):
            return select(study.scenarios, where)
    return np.ones(len(study.scenarios), bool)
