"""Time the models beside a batched NumPy script and a statsmodels loop.

    python benchmarks/models.py

Both sides get the same data, and their standard errors must agree. The times are those of one
thread, without drawing the data: the best of several turns.
"""

import time

import numpy as np
from statsmodels.duration.hazard_regression import PHReg
from threadpoolctl import threadpool_limits

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

VALUES_IN_BATCH = 200_000  # of each variable, about as in a run
VALUES_IN_BLOCK = 12_500  # NumPy is fastest on blocks that stay in the cache
LOOPED_REPLICATES = 2
TURNS = 7


def make_data(n, rng):
    x1, x2, x3, noise = rng.standard_normal((4, VALUES_IN_BATCH // n, n))
    predictor = 0.25 * x1 + 0.5 * x2 - 0.5 * x3
    lifetime = rng.exponential(np.exp(-predictor))
    return {
        "x1": x1,
        "x2": x2,
        "x3": x3,
        "y": predictor + noise,
        "hit": rng.logistic(predictor - 0.5) > 0,
        "time": np.minimum(lifetime, 1.5),
        "died": lifetime < 1.5,
    }


def design_of(data):
    columns = [rows for name, rows in data.items() if name.startswith("x")]
    return np.stack([np.ones_like(data["x1"]), *columns], axis=1)


def in_blocks(function):
    def run(data):
        rows, n = data["y"].shape
        size = VALUES_IN_BLOCK // n
        starts = range(0, rows, size)
        return np.concatenate(
            [function({k: v[i : i + size] for k, v in data.items()}) for i in starts]
        )

    return run


@in_blocks
def numpy_hc3(data):
    design, y = design_of(data), data["y"][:, None]
    projector = np.linalg.inv(design @ design.mT) @ design
    residuals = (y - (y @ projector.mT) @ design)[:, 0]
    leverages = np.einsum("rpn,rpn->rn", projector, design)
    terms = projector[:, 1] * residuals / (1 - leverages)
    return np.sqrt(np.einsum("rn,rn->r", terms, terms))


@in_blocks
def numpy_logistic(data):
    design = design_of(data)
    coef = np.zeros((*design.shape[:2], 1))
    for _ in range(25):
        p = 1 / (1 + np.exp(-(coef.mT @ design)))
        information = (design * (p * (1 - p))) @ design.mT
        step = np.linalg.solve(information, design @ (data["hit"][:, None] - p).mT)
        coef += step
        if np.abs(step).max() < 1e-6:
            break
    return np.sqrt(np.linalg.inv(information)[:, 1, 1])


def statsmodels_cox(data):
    designs = design_of({key: rows[:LOOPED_REPLICATES] for key, rows in data.items()})[:, 1:].mT
    samples = zip(data["time"], designs, data["died"], strict=False)
    return np.array([PHReg(*sample, ties="efron").fit().bse[0] for sample in samples])


CASES = {
    "OLS with HC3": ('ols("y ~ x1 + x2 + x3", cov="HC3")', "batched NumPy", numpy_hc3),
    "logistic": ('glm("hit ~ x1 + x2 + x3", family="binomial")', "batched NumPy", numpy_logistic),
    "Cox": ('cox("time ~ x1 + x2 + x3", event=died)', "statsmodels loop", statsmodels_cox),
}


def timed(function):
    """A function's standard errors, and its best microseconds for each."""
    best = np.inf
    for _ in range(TURNS):
        began = time.thread_time()
        errors = function()
        best = min(best, time.thread_time() - began)
    return errors, 1e6 * best / len(errors)


def compare(name, n, data):
    call, peer_name, peer = CASES[name]

    def ours():
        values = {key: Batch.of(rows) for key, rows in data.items() if key in call}
        return evaluate(f'{call}["x1"].se', values, len(data["y"])).value.data

    (found, own), (expected, theirs) = timed(ours), timed(lambda: peer(data))
    fitted = np.flatnonzero(~np.isnan(found[: len(expected)]))  # the peers overlook separation
    np.testing.assert_allclose(found[fitted], expected[fitted], rtol=1e-4)
    print(f"| {name} | {n} | {own:.1f} µs | {peer_name} | {theirs:.1f} µs | {theirs / own:.1f} |")


def main():
    print("| model | n | simstudy | peer | its time | ratio |\n|---|---|---|---|---|---|")
    with threadpool_limits(1), np.errstate(over="ignore"):
        for name in CASES:
            for n in (30, 100, 400):
                compare(name, n, make_data(n, np.random.default_rng(n)))


if __name__ == "__main__":
    main()
