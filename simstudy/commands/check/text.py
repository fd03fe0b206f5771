"""A check, or a scoreboard of several, as tables and sentences."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simstudy.commands.check.main import AGREES, DIFFERS, SOUND_VERDICTS, Check
from simstudy.commands.compare.text import key_columns
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.numbers import counted, plain_number, with_error
from simstudy.render.tables.printing import print_remark, print_table

SCREEN_ROWS = 60
_LARGEST_Z = 37.0  # past this, a p-value is too small to hold


def print_check(check: Check, style: str, every: bool = False) -> None:
    most = None if every or style != "table" else SCREEN_ROWS
    print_table(check.cells, style, [check_display(check, most)])
    print_remark("\n".join(["", *check_remarks(check, most)]), style)


def check_display(check: Check, most: int | None = None) -> Display:
    """The cells in the table's own order. Where they are too many, the `most` that fit worst."""
    table = check.cells
    if most is not None and len(table) > most:
        verdicts = table["verdict"].to_pylist()
        ranks = [SOUND_VERDICTS.index(v) if v in SOUND_VERDICTS else 2 for v in verdicts]
        sizes = np.abs(table["z"].to_pylist())
        table = table.take(np.sort(np.lexsort((-sizes, np.negative(ranks)))[:most]))
    keys, common = key_columns(table, check.factors)
    published, ours, errors, z, verdicts = (
        table[name].to_pylist() for name in ("published", "ours", "mcse", "z", "verdict")
    )
    cells = {
        "published": [plain_number(value, 10) for value in published],
        "ours": [
            with_error(v, e) if e else plain_number(v, 7) for v, e in zip(ours, errors, strict=True)
        ],
        "z": list(map(_z_text, z)),
        "verdict": verdicts,
    }
    return Display({**keys, **cells}, f"{check.study} against {check.source}{common}", len(keys))


def check_remarks(check: Check, most: int | None = None) -> list[str]:
    lines = list(check.details.notes)
    if most is not None and len(check.cells) > most:
        lines.append(f"This shows the {most} cells that fit worst. For the rest, add --all.")
    return [*map(one_line, lines), *check_verdict(check)]


def check_verdict(check: Check) -> list[str]:
    misfit, lines = check.details.misfit, []
    if misfit.cells > 1:
        size = f"mean squared z {misfit.statistic / misfit.cells:.2f}, p = {misfit.p_value:.2g}"
        finding = "The table as a whole does not fit" if misfit.found else "No overall misfit"
        lines.append(f"{finding} ({size}).")
    tally = ", ".join(f"{verdict}: {count:,}" for verdict, count in check.details.verdicts.items())
    cells = counted(len(check.cells), "cell")
    return [*lines, f"{_outcome(check).capitalize()}, on {cells} ({tally})."]


def print_scoreboard(checks: Sequence[Check], style: str) -> None:
    print_table(scoreboard_columns(checks), style, scoreboard_displays(checks))
    print_remark("\n".join(["", *scoreboard_remarks(checks)]), style)


def scoreboard_columns(checks: Sequence[Check]) -> dict[str, list[Any]]:
    rows = [
        {
            "study": check.study,
            "source": check.source,
            "replicates": check.replicates,
            "cells": len(check.cells),
            "agree": check.details.verdicts.get(AGREES, 0),
            "known_to_differ": check.details.verdicts.get(DIFFERS, 0),
            "disagree": _unsound(check),
            "largest_z": _largest_z(check),
            "misfit_p_value": check.details.misfit.p_value,
            "verdict": _outcome(check),
        }
        for check in checks
    ]
    return {name: [row[name] for row in rows] for name in rows[0]}


def scoreboard_displays(checks: Sequence[Check]) -> Iterator[Display]:
    columns = scoreboard_columns(checks)
    cells = {
        "study": columns["study"],
        "cells": columns["cells"],
        "known to differ": [count or "" for count in columns["known_to_differ"]],
        "max |z|": list(map(_z_text, columns["largest_z"])),
        "misfit p": [f"{p_value:.2f}" for p_value in columns["misfit_p_value"]],
        "verdict": columns["verdict"],
    }
    yield Display(cells, "Published results", keys=1)
    for check in checks:
        if unsound := _unsound(check):
            yield check_display(check, min(unsound, SCREEN_ROWS))


def scoreboard_remarks(checks: Sequence[Check]) -> list[str]:
    passed, cells = sum(check.passed for check in checks), sum(len(c.cells) for c in checks)
    small = [f"{c.study} is too small to detect much." for c in checks if c.details.too_small]
    return [
        *map(one_line, small),
        f"Reproduced: {passed} of {len(checks)}, on {counted(cells, 'published figure')} "
        "(1% chance of any false alarm).",
    ]


def _outcome(check: Check) -> str:
    if not check.passed:
        return "not reproduced"
    return "inconclusive" if check.details.too_small else "reproduced"


def _unsound(check: Check) -> int:
    return sum(
        count for verdict, count in check.details.verdicts.items() if verdict not in SOUND_VERDICTS
    )


def _largest_z(check: Check) -> float:
    """Figures that are known to differ do not count."""
    cells = zip(check.cells["z"].to_pylist(), check.cells["verdict"].to_pylist(), strict=True)
    return max((abs(z) for z, v in cells if v != DIFFERS and not math.isnan(z)), default=math.nan)


def _z_text(z: float) -> str:
    return "" if math.isnan(z) else f"{z if abs(z) < _LARGEST_Z else z * math.inf:z.1f}"
