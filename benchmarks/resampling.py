"""Time resampling of statistics that have no shortcut beside SciPy's, on one core.

python benchmarks/resampling.py [--size 50] [--replicates 40]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

RESAMPLES = 1999


def correlation(x, y, axis):
    x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
    return (x * y).sum(axis) / np.sqrt((x * x).sum(axis) * (y * y).sum(axis))


def trimmed_mean(x, axis):
    return stats.trim_mean(x, 0.2, axis)


def median_gap(x, y, axis):
    return np.median(x, axis) - np.median(y, axis)


bootstrap = partial(stats.bootstrap, n_resamples=RESAMPLES, vectorized=True)
permutation_test = partial(stats.permutation_test, n_resamples=RESAMPLES, vectorized=True)

#: Our call, without its number of resamples, and SciPy's for one replicate.
CASES = {
    "bootstrap(cor(x, y), rows=[x, y]": lambda x, y: bootstrap((x, y), correlation, paired=True),
    "bootstrap(trimmed_mean(x, 0.2)": lambda x, y: bootstrap((x,), trimmed_mean),
    'bootstrap(median(x) - median(y), samples=[x, y], interval="percentile"': (
        lambda x, y: bootstrap((x, y), median_gap, method="percentile")
    ),
    'permutation_test(median(x) - median(y), pool=[x, y], alternative="two-sided"': (
        lambda x, y: permutation_test((x, y), median_gap)
    ),
    'permutation_test(cor(x, y), shuffle=x, alternative="two-sided"': (
        lambda x, y: permutation_test(
            (x,), lambda x, axis: correlation(x, y, axis), permutation_type="pairings"
        )
    ),
}


def best_seconds(work: Callable[[], object]) -> float:
    """The least CPU time of a few runs, of which the first may compile."""
    times = []
    for _ in range(4):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=50)
    parser.add_argument("--replicates", type=int, default=40)
    options = parser.parse_args()
    x, y = np.random.default_rng(0).lognormal(size=(2, options.replicates, options.size))
    values, scale = {"x": Batch(x), "y": Batch(y)}, 1000 / options.replicates
    print("ms a replicate: simstudy, SciPy, ratio")
    for call, peer in CASES.items():
        text = f"{call}, resamples={RESAMPLES})"
        ours = best_seconds(partial(evaluate, text, values, options.replicates))
        theirs = best_seconds(lambda peer=peer: list(map(peer, x, y)))
        print(f"{ours * scale:8.2f} {theirs * scale:8.2f} {theirs / ours:6.1f}x  {call})")


if __name__ == "__main__":
    main()
