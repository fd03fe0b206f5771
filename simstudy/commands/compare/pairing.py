"""Which scenarios of two runs are the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_SCENARIOS
from simstudy.store.arrow import level_label
from simstudy.store.layout import Layout
from simstudy.streams.address import level_text
from simstudy.study.model import Factor
from simstudy.study.names import LEVEL_SETTINGS


@dataclass(frozen=True, eq=False)
class Pairing:
    """Scenario `a[i]` of one run goes with `b[i]` of the other."""

    a: Ints
    b: Ints
    notes: list[str]


def constants_of(layout: Layout, config: Mapping[str, Any]) -> dict[str, Any]:
    """What a study holds fixed under a name that another study may vary."""
    settings = {name: getattr(layout, name) for name in LEVEL_SETTINGS}
    return settings | dict(config.get("parameters") or {})


def pair_scenarios(
    layouts: tuple[Layout, Layout], constants: tuple[Mapping[str, Any], Mapping[str, Any]]
) -> Pairing:
    """Match on the factors of both runs, and on a factor of one that is a constant of the other.

    Every level of any other factor is held against the same scenario of the run that lacks it.
    """
    factors = [{f.name: f for f in layout.scenarios.factors} for layout in layouts]
    keys: tuple[list[list[str]], ...] = ([], [])
    notes = []
    for name in factors[0] | factors[1]:
        columns = [_texts(layout, name) for layout in layouts]
        for lacks, has in ((0, 1), (1, 0)):
            if name not in factors[lacks]:
                factor = factors[has][name]
                level = level_held(factor, constants[lacks].get(name))
                notes.append(_note(factor, level, "AB"[lacks], "AB"[has]))
                count = len(layouts[lacks].scenarios)
                columns[lacks] = [] if level is None else [level_text(level)] * count
        if all(columns):
            keys[0].append(columns[0])
            keys[1].append(columns[1])
    rows = [
        list(zip(*own, strict=True)) or [()] * len(layout.scenarios)
        for own, layout in zip(keys, layouts, strict=True)
    ]
    return Pairing(*_join(*rows), notes)


def _texts(layout: Layout, name: str) -> list[str]:
    if name not in layout.factor_names:
        return []
    place = layout.factor_names.index(name)
    texts = list(map(level_text, layout.scenarios.factors[place].levels))
    return [texts[code] for code in layout.scenarios.codes[:, place].tolist()]


def level_held(factor: Factor, constant: Any) -> Any:
    """The level that a constant stands for. A label stands for its expression."""
    if constant is None:
        return None
    for label, expression in (factor.expressions or {}).items():
        if "".join(expression.split()) == "".join(str(constant).split()):
            return label
    quoted = isinstance(constant, str) and constant.strip("'\"")
    wanted = level_text(quoted or constant)
    return next((level for level in factor.levels if level_text(level) == wanted), None)


def _note(factor: Factor, level: Any, lacks: str, has: str) -> str:
    if level is not None:
        return f"{lacks} holds {factor.name} at {level_label(level)}, so only that level is shared."
    which = "it" if len(factor.levels) == 1 else "each of its levels"
    return f"Only {has} has the factor {factor.name}: {which} is held against {lacks} as it stands."


def _join(first: list[tuple[str, ...]], second: list[tuple[str, ...]]) -> tuple[Ints, Ints]:
    positions: dict[tuple[str, ...], list[int]] = {}
    for position, key in enumerate(second):
        positions.setdefault(key, []).append(position)
    partners = [positions.get(key, []) for key in first]
    sizes = list(map(len, partners))
    if sum(sizes) > MAX_SCENARIOS:
        raise InputError(
            f"the runs share too few factors: they would make {sum(sizes):,} pairs of scenarios"
        )
    flat = [position for partner in partners for position in partner]
    return np.arange(len(first)).repeat(sizes), np.array(flat, np.int64)
