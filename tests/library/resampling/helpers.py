import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.result import as_results
from simstudy.language.standalone import evaluate

FIRST = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
SECOND = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
SLEEP = {
    "x": FIRST,
    "y": SECOND,
    "extra": np.r_[FIRST, SECOND],
    "drug": np.repeat(["a", "b"], 10),
    "patient": np.tile(np.arange(10), 2),
}


class Found:
    """The outcome of an expression in one data set, with the fields as attributes."""

    def __init__(self, text, lines=None, **columns):
        values = {name: Batch.shared(value) for name, value in (SLEEP | columns).items()}
        self.value, faults = evaluate(text, values, lines=lines)
        self.error = None if faults.errors is None else faults.errors[0]
        self.warning = None if faults.warnings is None else faults.warnings[0]

    def __getattr__(self, name):
        return self.value.resampled if name == "resampled" else self.value[name].item()

    @property
    def limits(self):
        return [self.lower, self.upper]


def simulate(text, lines, rows, first=0):
    """Every field of every target in some replicates, and their faults."""
    value, faults = evaluate(text, rows=rows, lines=lines, first=first)
    results = as_results(value).items()
    return {
        f"{t}{name}": np.broadcast_to(r[name], rows) for t, r in results for name in r.fields
    }, faults
