"""The words for how failed replicates were counted."""

from collections.abc import Iterator

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.render.summary.results import Results, is_exact
from simstudy.store.folder import StoredRun

_AS_MISSES = "count as neither rejecting, covering nor an event"


def counted_as_misses(results: Results, rows: Ints) -> Bools:
    """The rows whose failed replicates stay in the denominator."""
    layout = results.run.layout
    by_method = np.array([layout.rule_for(method) == "count" for method, _ in results.outputs])
    by_measure = np.array([measure.counts_failures for measure in results.definitions])
    counts = by_method[results.output[rows]] & by_measure[results.measure[rows]]
    return np.asarray(counts & (results.numbers("failed", rows) > 0))


def rate_in_brackets(used: int, failed: int) -> str:
    return f" [{100 * failed / (used + failed):.3g}%]" if failed else ""


def failed_units(run: StoredRun, as_misses: bool) -> str:
    """Such as `Failed replicates are left out`."""
    unit = "outcomes" if is_exact(run) else "replicates"
    if as_misses:
        return f"Failed {unit} {_AS_MISSES}"
    dropping = run.layout.dropping
    if not dropping:
        return f"Failed {unit} are left out"
    whose = "any method" if len(dropping) == len(run.layout.methods) else " or ".join(dropping)
    return f"{unit.capitalize()} in which {whose} failed are left out for every method"


def failure_rules(run: StoredRun) -> Iterator[str]:
    """A sentence for each way in which the failures that a run has are counted."""
    layout, groups = run.layout, run.reader.groups
    failing = [m for m in groups if any(g.failed for own in groups[m].values() for g in own)]
    counting = [method for method in failing if layout.rule_for(method) == "count"]
    if len(counting) < len(failing):
        yield f"{failed_units(run, as_misses=False)}."
    if counting:
        yield (
            f"For {', '.join(counting)}, {failed_units(run, as_misses=True).lower()}, "
            "and other measures leave them out."
        )
