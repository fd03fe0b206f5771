"""The picture of `analyze`."""

from collections.abc import Sequence

import numpy as np

from simstudy.commands.analyze.main import Finding, Findings
from simstudy.core.errors import InputError
from simstudy.render.plots.resampling import Resampling, draw_resamplings, resampled_values
from simstudy.render.plots.sheet import Sheet, finished
from simstudy.render.plots.style import DATA

_MOST_ROWS = 50


@finished
def findings_figure(findings: Findings) -> Sheet:
    """Each resampling distribution. If there is none, the estimates with their intervals."""
    found = [
        Resampling(_name(finding), finding.result, values, DATA)
        for finding in findings.found
        if (values := resampled_values(finding.result)) is not None
    ]
    if found:
        return draw_resamplings("Resampling distributions", found)
    if not (estimates := [finding for finding in findings.found if "estimate" in finding.result]):
        raise InputError("there is nothing to draw: no expression gives an estimate or resamples")
    return _draw_estimates(estimates)


def _draw_estimates(every: Sequence[Finding]) -> Sheet:
    shown = every[:_MOST_ROWS]
    sheet = Sheet("Estimates and confidence intervals", size=(4, 0.3 + 0.35 * len(shown)))
    (axes,), rows = sheet.axes, np.arange(len(shown))
    estimate, lower, upper = (
        np.array([f.result[name][0] if name in f.result else np.nan for f in shown])
        for name in ("estimate", "lower", "upper")
    )
    axes.plot(estimate, rows, **DATA.dots)
    axes.plot([lower, upper], [rows, rows], "|", color=DATA.colour)
    left, right = axes.get_xlim()  # which an infinite limit reaches
    axes.hlines(rows, lower.clip(left, right), upper.clip(left, right), DATA.colour)
    axes.set_xlim(left, right)
    sheet.name_rows(list(map(_name, shown)))
    if len(shown) < len(every):
        sheet.note(f"The first {len(shown)} of {len(every):,}.")
    return sheet


def _name(finding: Finding) -> str:
    return ": ".join(filter(None, [finding.target, finding.expression]))
