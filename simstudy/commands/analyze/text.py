"""The findings on real data, as text."""

import math

from simstudy.commands.analyze.main import Findings
from simstudy.render.tables.display import Display
from simstudy.render.tables.printing import print_remark, print_table


def print_findings(findings: Findings, style: str) -> None:
    print_table(findings.columns(), style, findings_display(findings))
    for remark in findings_remarks(findings):
        print_remark(remark, style)


def findings_display(findings: Findings) -> Display:
    """The table without its messages, and without the columns that hold nothing."""
    columns = findings.columns()
    keys = {name: columns.pop(name) for name in ("expression", "target")}
    keys = {name: texts for name, texts in keys.items() if any(texts)}
    numbers = {
        name: ["" if math.isnan(value) else f"{value:.7g}" for value in values]
        for name, values in columns.items()
        if name not in ("error", "warning") and not all(map(math.isnan, values))
    }
    return Display(keys | numbers, f"{findings.rows_used:,} rows", len(keys))


def findings_remarks(findings: Findings) -> list[str]:
    remarks = [
        f"{finding.expression}: {kind}: {message}"
        for finding in findings.found
        for kind, message in (("failed", finding.error), ("warning", finding.warning))
        if message
    ]
    return list(dict.fromkeys(remarks))
