"""The scenario that each row of a published table names."""

import re
from collections.abc import Sequence

import numpy as np

from simstudy.commands.check.columns import spelt_as
from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError, unknown
from simstudy.store.arrow import level_label
from simstudy.store.layout import Layout
from simstudy.study.model import Factor, Level
from simstudy.tables.csv import TextTable


def scenarios_of(table: TextTable, layout: Layout) -> Ints:
    """The scenario of each row, from as many factors as it takes to tell them apart."""
    design, names = layout.scenarios, layout.factor_names
    factors = [factor for factor in design.factors if factor.name in table.columns]
    codes = design.codes[:, [names.index(factor.name) for factor in factors]]
    candidates: dict[tuple[int, ...], list[int]] = {}
    for scenario, key in enumerate(map(tuple, codes.tolist())):
        candidates.setdefault(key, []).append(scenario)
    wanted = np.array([_codes(table, factor) for factor in factors], int).reshape(-1, len(table))
    found = []
    for row, key in enumerate(map(tuple, wanted.T.tolist())):
        if len(matching := candidates.get(key, [])) == 1:
            found.append(matching[0])
        elif matching:
            varies = np.ptp(design.codes[matching], axis=0) > 0
            raise InputError(
                f"line {table.lines[row]} fits {len(matching):,} scenarios. Add a column for "
                + ", ".join(name for name, flag in zip(names, varies, strict=True) if flag)
            )
        else:
            levels = ", ".join(f"{f.name}={table.text(f.name)[row]}" for f in factors)
            raise InputError(f"line {table.lines[row]}: the run has no scenario with {levels}")
    return np.array(found, np.int64)


def _codes(table: TextTable, factor: Factor) -> list[int]:
    by_label = {level_label(level): code for code, level in enumerate(factor.levels)}
    by_key = {_key(level_label(level), "."): code for level, code in _unworded(factor.levels)}
    texts = table.text(factor.name)
    codes = {text: by_label.get(text, by_key.get(_key(text, table.decimal))) for text in set(texts)}
    for text, line in zip(texts, table.lines, strict=True):
        if codes[text] is None:
            codes[text] = by_label.get(spelt_as(text, by_label))
        if codes[text] is None:
            raise InputError(f"line {line}: {unknown(f'level of {factor.name}', text, by_label)}")
    return [codes[text] or 0 for text in texts]


def _unworded(levels: Sequence[Level]) -> list[tuple[Level, int]]:
    return [(level, code) for code, level in enumerate(levels) if not isinstance(level, str)]


def _key(text: str, decimal: str) -> tuple[str, ...]:
    """A number, truth value or list however it is typed: `.50`, `TRUE`, `[4, 8]` or `4 8`."""
    text = re.sub(r"(?<=\d),(?=\d)", ".", text) if decimal == "," else text
    words = re.findall(r"[^\s,;()\[\]\"']+", re.sub(r"^c\(", "(", text).lower())
    return tuple(map(_word, words))


def _word(word: str) -> str:
    try:
        return format(float(word.replace("\N{MINUS SIGN}", "-")) + 0.0, ".12g")
    except ValueError:
        return word
