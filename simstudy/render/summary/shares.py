"""The shares of draws that were rejected, and of replicates in which a fallback was taken."""

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.render.summary.results import Results
from simstudy.render.tables.display import Display
from simstudy.store.counts import CountShare, shares
from simstudy.study.model import list_text

_TITLE = "Rejected draws and fallbacks"


def shares_display(results: Results, most_rows: int) -> Display | None:
    """A row for each scenario, or the range of each share if there are more than `most_rows`."""
    if not (found := shares(results.run.reader)) or not len(results.scenario):
        return None
    scenarios, chosen = results.run.layout.scenarios, np.unique(results.scenario)
    if len(chosen) > most_rows:
        ends = {"least": np.fmin, "most": np.fmax}
        ranges = {
            name: _percentages(np.array([end.reduce(share.values[chosen]) for share in found]))
            for name, end in ends.items()
        }
        note = f"Over {len(chosen):,} scenarios. `summary --where` and `Run.shares` give each."
        return Display({"share": list(map(_heading, found)), **ranges}, _TITLE, 1, [note])
    levels = [scenarios.levels(scenario) for scenario in chosen]
    keys = {name: [_text(own[name]) for own in levels] for name in levels[0]}
    values = {_heading(share): _percentages(share.values[chosen]) for share in found}
    return Display(keys | values, _TITLE, len(keys))


def _heading(share: CountShare) -> str:
    return f"{share.of} {'rejected' if share.kind == 'rejected' else 'fell back'}"


def _text(level: object) -> str:
    return list_text(level) if isinstance(level, tuple) else str(level)


def _percentages(values: Floats) -> list[str]:
    return [
        "" if np.isnan(value) else f"{100 * value:.{2 if 0 < value < 0.001 else 1}f}%"
        for value in values
    ]
