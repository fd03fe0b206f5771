import numpy as np
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

# Under 200 statistical checks use this level, so that all pass together 99.8% of the time.
LEVEL = 1e-5


def batch(text, rows=1, **values):
    """The value of an expression in which no row may fail. Keywords are shared values."""
    given = {k: v if isinstance(v, Batch) else Batch.shared(v) for k, v in values.items()}
    with np.errstate(all="ignore"):
        value, faults = evaluate(text, given, rows)
    assert faults.errors is None
    return value.spread(rows)


def one(text, **values):
    return batch(text, **values).row(0)


def fit_p_value(draws, reference):
    """A chi-squared test over cells that reach far into both tails."""
    tail = np.array([0.0002, 0.001, 0.005])
    edges = np.unique(reference.ppf([*tail, *np.linspace(0.02, 0.98, 49), *(1 - tail)]))
    edges = edges[(reference.cdf(edges) > 1e-4) & (reference.cdf(edges) < 1 - 1e-4)]
    expected = np.diff([0, *reference.cdf(edges), 1]) * draws.size
    observed = np.bincount(np.searchsorted(edges, draws.ravel()), minlength=len(expected))
    return stats.chisquare(observed, expected).pvalue
