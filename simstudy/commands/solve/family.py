"""A study with one factor or parameter set free."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from simstudy.core.errors import InputError, unknown
from simstudy.measures.registry import Measure, parse_measure
from simstudy.study.model import Factor, Scenarios, Study
from simstudy.study.names import LEVEL_SETTINGS
from simstudy.study.overrides import long_form

#: A scenario of the other factors, and a value of the free one.
Place: TypeAlias = tuple[int, float]

MOST_SCENARIOS = 200


class Family:
    """`others` holds the scenarios that remain once the free factor is left out."""

    def __init__(self, study: Study, name: str, measure: Measure) -> None:
        self.study, self.name, self.measure = study, name, measure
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

    def study_at(self, freed: Study, places: Sequence[Place], replicates: int) -> Study:
        """A scenario for each place, in order. `freed` is any study made from `config`."""
        codes = {at: code for code, at in enumerate(dict.fromkeys(at for _, at in places))}
        factor = Factor(self.name, tuple(int(at) if at == int(at) else at for at in codes))
        others = self.others.codes[[scenario for scenario, _ in places]]
        table = np.column_stack([others, [codes[at] for _, at in places]])
        scenarios = Scenarios((*self.others.factors, factor), table)
        measures = (self.measure.name,)
        return replace(freed, scenarios=scenarios, replicates=replicates, measures=measures)

    def everywhere(self, values: Sequence[float]) -> dict[str, list[Place]]:
        places = [(scenario, at) for scenario in range(len(self.others)) for at in values]
        return dict.fromkeys(self.study.methods, places)

    def config(self, wanted: Mapping[str, Collection[Place]], replicates: int) -> dict[str, Any]:
        """An ordinary study, in which each method runs at least in its places."""
        study, places = self.study, {place for own in wanted.values() for place in own}
        config = self._freed_config()
        config["grid"] = config.get("grid", {}) | {self.name: sorted({at for _, at in places})}
        config["measures"] = list(dict.fromkeys([self.measure.name, *(study.measures or ())]))
        config["replicates"] = replicates
        if self.others.factors:
            config["where"] = self._condition(places)
        compared = any(parse_measure(name).needs_baseline for name in config["measures"])
        config["methods"] = dict(config["methods"])
        for name, method in study.methods.items():
            own = wanted.get(name, ())
            if len(own) < len(places) and not (compared and name == study.baseline):
                where = self._among([at for _, at in own])
                where = where if method.where is None else f"({method.where}) and {where}"
                config["methods"][name] = long_form(config["methods"][name]) | {"where": where}
        return config

    def _freed_config(self) -> dict[str, Any]:
        study, name = self.study, self.name
        dropped = {"where", "reference", *({name} & set(LEVEL_SETTINGS))}
        config = {key: value for key, value in study.config.items() if key not in dropped}
        if name in study.parameters:
            config["parameters"] = _without(config["parameters"], name)
        rows = [_without(row, name) for row in config.pop("cases", ())]
        if any(rows):
            config["cases"] = [row for place, row in enumerate(rows) if row not in rows[:place]]
        if study.python:
            config["python"] = list(map(str, study.python))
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
