"""A study with one factor or parameter set free."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from simstudy.commands.solve.curve import Question
from simstudy.commands.solve.failures import TargetMeasure
from simstudy.core.errors import InputError, naming, unknown
from simstudy.measures.registry import Measure
from simstudy.study.measures import null_scenarios
from simstudy.study.model import Factor, Scenarios, Study
from simstudy.study.names import LEVEL_SETTINGS
from simstudy.study.overrides import long_form

#: A scenario of the other factors, and a value of the free one.
Place: TypeAlias = tuple[int, float]

MOST_SCENARIOS = 200


class StudyFamily:
    """`others` holds the scenarios that remain once the free factor is left out.

    The methods in `read` are read by other lines, and so must run wherever those may.
    """

    def __init__(
        self,
        study: Study,
        name: str,
        measure: Measure,
        listed: Sequence[Measure],
        read: Collection[str] = (),
    ) -> None:
        self.study, self.name, self.measure, self._read = study, name, measure, read
        # The final run has null scenarios for the target alone.
        self._beside = [own for own in listed if not own.null and own.name != measure.name]
        factors = study.scenarios.factors
        _check_name(study, name)
        kept = [place for place, factor in enumerate(factors) if factor.name != name]
        rows = list(dict.fromkeys(map(tuple, study.scenarios.codes[:, kept].tolist())))
        if len(rows) > MOST_SCENARIOS:
            raise InputError(
                f"{len(rows):,} scenarios remain besides {name}, and solve takes {MOST_SCENARIOS}. "
                "Pick some levels with an override such as grid.NAME=1,2"
            )
        self.others = Scenarios(tuple(factors[place] for place in kept), np.array(rows, np.int64))
        fixed = tuple((factor, level) for factor, level in measure.null if factor != name)
        with naming("--target"):
            self._nulls = null_scenarios(self.others, replace(measure, null=fixed)).tolist()
            self._null_at = _null_value(measure, name)

    def target_measure(self, question: Question, method: str) -> TargetMeasure:
        return TargetMeasure.of(self.measure, question, self.study, method)

    def study_at(self, freed: Study, places: Sequence[Place], replicates: int) -> Study:
        """A scenario for each place, in order. `freed` is any study made from `config`."""
        codes = {at: code for code, at in enumerate(dict.fromkeys(at for _, at in places))}
        factor = Factor(self.name, tuple(int(at) if at == int(at) else at for at in codes))
        others = self.others.codes[[scenario for scenario, _ in places]]
        table = np.column_stack([others, [codes[at] for _, at in places]])
        scenarios = Scenarios((*self.others.factors, factor), table)
        measures = (self.measure.text,)
        return replace(freed, scenarios=scenarios, replicates=replicates, measures=measures)

    def everywhere(self, values: Sequence[float]) -> dict[str, list[Place]]:
        """Every method in every scenario, but for those that serve only as the target's null."""
        only_null = bool(self.measure.null) and self._null_at is None
        scenarios = [s for s, null in enumerate(self._nulls) if not (only_null and s == null)]
        places = [(scenario, at) for scenario in scenarios for at in values]
        return dict.fromkeys(self.study.methods, places)

    def with_support(self, wanted: Mapping[str, Collection[Place]]) -> dict[str, set[Place]]:
        """The places of each method, with those that other cells' measures read."""
        needed = {name: {*own, *self._null_places(own)} for name, own in wanted.items()}
        study, everywhere = self.study, set[Place]().union(*needed.values())
        for name, rule in study.failure_rules.items():
            if rule == "drop_all":
                needed[name] = everywhere
        return needed | ({study.baseline: everywhere} if self.measure.needs_baseline else {})

    def _null_places(self, places: Collection[Place]) -> list[Place]:
        nulls = [
            (self._nulls[s], at if self._null_at is None else self._null_at) for s, at in places
        ]
        return [place for place in nulls if place[0] >= 0]

    def config(self, wanted: Mapping[str, Collection[Place]], replicates: int) -> dict[str, Any]:
        """An ordinary study, in which each method runs at least in its places."""
        wanted = self.with_support(wanted)
        study, places = self.study, {place for own in wanted.values() for place in own}
        config = self._freed_config()
        config["grid"] = config.get("grid", {}) | {self.name: sorted({at for _, at in places})}
        config["measures"] = [measure.text for measure in (self.measure, *self._beside)]
        config["replicates"] = replicates
        if self.others.factors:
            config["where"] = self._condition(places)
        compared = any(measure.needs_baseline for measure in self._beside)
        config["methods"] = dict(config["methods"])
        for name, method in study.methods.items():
            own = wanted.get(name, ())
            serves_others = name in self._read or (compared and name == study.baseline)
            if len(own) < len(places) and not serves_others:
                where = self._among([at for _, at in own])
                where = where if method.where is None else f"({method.where}) and {where}"
                config["methods"][name] = long_form(config["methods"][name]) | {"where": where}
        return config

    def _freed_config(self) -> dict[str, Any]:
        study, name = self.study, self.name
        dropped = {"until", "where", "reference", *({name} & set(LEVEL_SETTINGS))}
        config = {key: value for key, value in study.config.items() if key not in dropped}
        if name in study.parameters:
            config["parameters"] = _without(config["parameters"], name)
        rows = [_without(row, name) for row in config.pop("cases", ())]
        if any(rows):
            config["cases"] = [row for place, row in enumerate(rows) if row not in rows[:place]]
        if study.code:
            config["python"] = study.code
        return config | ({"datasets": dict(study.datasets)} if study.datasets else {})

    def _condition(self, places: Collection[Place]) -> str:
        values: dict[int, list[float]] = {}
        for scenario, at in sorted(places):
            values.setdefault(scenario, []).append(at)
        return _either(
            [f"{self.others.condition(s)} and {self._among(v)}" for s, v in values.items()]
        )

    def _among(self, values: Collection[float]) -> str:
        return f"any({self.name} == {sorted(set(values))})" if values else "False"


def _null_value(measure: Measure, name: str) -> float | None:
    """The value at which a measure takes the free factor's null to hold, if it names one."""
    level = dict(measure.null).get(name)
    if not isinstance(level, int | float | None):
        raise InputError(f"{measure.name}: {name} must be a number, not {level!r}")
    return level


def _either(conditions: Sequence[str]) -> str:
    """Joined in halves, since a long chain would be nested too deep."""
    if len(conditions) <= 10:
        return " or ".join(conditions)
    half = len(conditions) // 2
    return f"({_either(conditions[:half])}) or ({_either(conditions[half:])})"


def _without(entries: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != name}


def _check_name(study: Study, name: str) -> None:
    factors = {factor.name: factor for factor in study.scenarios.factors}
    choices = dict.fromkeys([*factors, *study.parameters, *LEVEL_SETTINGS])
    if name not in choices:
        raise InputError(f"--for: {unknown('factor or parameter', name, choices)}")
    if name in factors and type(factors[name].levels[0]) not in (int, float):
        raise InputError(f"--for: the levels of {name} are not plain numbers")
