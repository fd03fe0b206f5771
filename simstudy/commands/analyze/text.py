"""The findings on real data, as text."""

import math
from dataclasses import replace
from itertools import groupby

from simstudy.commands.analyze.main import Findings
from simstudy.core.result import EVENT
from simstudy.render.tables.display import Display
from simstudy.render.tables.printing import print_remark, print_table, terminal_width
from simstudy.render.tables.terminal import fits


def print_findings(findings: Findings, style: str) -> None:
    print_table(findings.columns(), style, findings_displays(findings, style))
    for remark in findings_remarks(findings):
        print_remark(remark, style)


def findings_displays(findings: Findings, style: str = "table") -> list[Display]:
    """One table, or one for each expression if the terminal is too narrow for that."""
    rows = f"{findings.rows_used:,} rows"
    whole = _display(findings, rows, ("expression", "target"))
    if style != "table" or fits(whole, terminal_width()):
        return [whole]
    parts = (
        _narrow_display(replace(findings, found=list(own)), text)
        for text, own in groupby(findings.found, lambda finding: finding.expression)
    )
    displays = [display for display in parts if display.cells]  # the remarks tell of the others
    return [*displays[:-1], replace(displays[-1], notes=[f"From {rows}."])] if displays else [whole]


def _narrow_display(findings: Findings, title: str) -> Display:
    """One expression's table, with fewer digits if it then fits the terminal."""
    choices = [_display(findings, title, ("target",), digits) for digits in (7, 5, 4)]
    return next((choice for choice in choices if fits(choice, terminal_width())), choices[0])


def _display(
    findings: Findings, title: str, key_names: tuple[str, ...], digits: int = 7
) -> Display:
    """The table without its messages, and without the columns that hold nothing."""
    columns = findings.columns()
    keys = {name: columns[name] for name in key_names if any(columns[name])}
    numbers = {
        name: [_cell(name, value, digits) for value in values]
        for name, values in columns.items()
        if name not in ("expression", "target", "error", "warning")
        and not all(map(math.isnan, values))
    }
    return Display(keys | numbers, title, len(keys))


def _cell(name: str, value: float, digits: int) -> str:
    if math.isnan(value):
        return ""
    if name == EVENT:
        return str(bool(value))
    return f"{value:.{7 if abs(value) >= 10**digits else digits}g}"


def findings_remarks(findings: Findings) -> list[str]:
    """Each failure and warning, and only once if several expressions all have it."""
    sources: dict[str, dict[str, None]] = {}
    for finding in findings.found:
        for kind, message in (("failed", finding.error), ("warning", finding.warning)):
            if message:
                sources.setdefault(f"{kind}: {message}", {})[finding.expression] = None
    count = len({finding.expression for finding in findings.found})
    return [
        f"{text}: {remark}"
        for remark, texts in sources.items()
        for text in (["All"] if len(texts) == count > 1 else texts)
    ]
