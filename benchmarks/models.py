"""Time the models beside a batched NumPy script and a statsmodels loop.

    python benchmarks/models.py [PART OF A MODEL'S NAME]

Both sides get the same data, and their standard errors must agree. The times are those of one
thread, the best of several turns. They leave out drawing the data and reading the expression,
which a run does once.
"""

import sys
import time

import numpy as np
from statsmodels.duration.hazard_regression import PHReg
from threadpoolctl import threadpool_limits

from simstudy.core.batch import Batch
from simstudy.core.memory import keep_freed_memory
from simstudy.language.standalone import prepare

VALUES_IN_BATCH = 200_000  # of each variable, about as in a run
VALUES_IN_BLOCK = 12_500  # NumPy is fastest on blocks that stay in the cache
LOOPED_REPLICATES = 2
TURNS = 15
CLUSTER_SIZE = 5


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
        "school": np.arange(n)[None] // CLUSTER_SIZE,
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
def numpy_classic(data):
    design, y = design_of(data), data["y"][:, None]
    inverse = np.linalg.inv(design @ design.mT)
    residuals = (y - (y @ design.mT @ inverse) @ design)[:, 0]
    variance = np.einsum("rn,rn->r", residuals, residuals) / (residuals.shape[1] - 4)
    return np.sqrt(variance * inverse[:, 1, 1])


@in_blocks
def numpy_clustered(data):
    """It knows that the clusters are consecutive and of one size."""
    design, y = design_of(data), data["y"][:, None]
    inverse = np.linalg.inv(design @ design.mT)
    residuals = y - (y @ design.mT @ inverse) @ design
    terms = (inverse[:, 1:2] @ design) * residuals
    totals = (terms.reshape(-1, CLUSTER_SIZE) @ np.ones(CLUSTER_SIZE)).reshape(len(y), -1)
    n, clusters = y.shape[2], totals.shape[1]
    scale = clusters / (clusters - 1) * (n - 1) / (n - 4)
    return np.sqrt(scale * np.einsum("rg,rg->r", totals, totals))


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
    "OLS": ('ols("y ~ x1 + x2 + x3")', "batched NumPy", numpy_classic),
    "OLS with clusters": (
        'ols("y ~ x1 + x2 + x3", cluster=school)',
        "batched NumPy",
        numpy_clustered,
    ),
    "OLS with HC3": ('ols("y ~ x1 + x2 + x3", cov="HC3")', "batched NumPy", numpy_hc3),
    "logistic": ('glm("hit ~ x1 + x2 + x3", family="binomial")', "batched NumPy", numpy_logistic),
    "Cox": ('cox("time ~ x1 + x2 + x3", event=died)', "statsmodels loop", statsmodels_cox),
}


def timed(*functions):
    """Each function's standard errors, and its best microseconds for each. They take turns."""
    errors, best = {}, dict.fromkeys(functions, np.inf)
    for function in functions * TURNS:
        began = time.thread_time()
        errors[function] = function()
        best[function] = min(best[function], time.thread_time() - began)
    return [(errors[each], 1e6 * best[each] / len(errors[each])) for each in functions]


def compare(name, n, data):
    call, peer_name, peer = CASES[name]
    names = [key for key in data if key in call]
    run = prepare(f'{call}["x1"].se', names, {})

    def ours():
        return run({key: Batch.of(data[key]) for key in names}, len(data["y"]), 0).value.data

    (found, own), (expected, theirs) = timed(ours, lambda: peer(data))
    fitted = np.flatnonzero(~np.isnan(found[: len(expected)]))  # the peers overlook separation
    np.testing.assert_allclose(found[fitted], expected[fitted], rtol=1e-4)
    print(f"| {name} | {n} | {own:.2f} µs | {peer_name} | {theirs:.2f} µs | {theirs / own:.1f} |")


def main():
    keep_freed_memory()  # as a run does; it serves both sides
    print("| model | n | simstudy | peer | its time | ratio |\n|---|---|---|---|---|---|")
    with threadpool_limits(1), np.errstate(over="ignore"):
        for name in (name for name in CASES if " ".join(sys.argv[1:]) in name):
            for n in (30, 100, 400, 10_000):
                compare(name, n, make_data(n, np.random.default_rng(n)))


if __name__ == "__main__":
    main()
