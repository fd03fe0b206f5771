"""The speed yardstick: each workload as an expert would script it in NumPy, SciPy and joblib.

    python numpy_peer.py WORKLOAD [--jobs N] [--scale FRACTION_OF_REPLICATES]

Each script is vectorised over replicates, works in cache-sized blocks and uses every core. It
keeps no per-replicate stream, stores nothing and computes no Monte Carlo error, so it does less
than simstudy does. The same designs as study files are in workloads/.
"""

import argparse
import itertools

import numpy as np
from joblib import Parallel, delayed
from scipy import special

ALPHA = 0.05


def blocks(total, values_per_replicate, budget=100_000):
    size = max(1, budget // values_per_replicate)
    return [min(size, total - start) for start in range(0, total, size)]


def t_p_value(t, df):
    return 2 * special.stdtr(df, -np.abs(t))


def welch(mx, my, ax, ay, dfx, dfy):
    t = (mx - my) / np.sqrt(ax + ay)
    return t_p_value(t, (ax + ay) ** 2 / (ax**2 / dfx + ay**2 / dfy))


def mean_and_squares(x):
    mean = x @ np.full(x.shape[1], 1 / x.shape[1])
    centred = x - mean[:, None]
    return mean, np.einsum("ij,ij->i", centred, centred)


def power_curve(rng, replicates, mu, n=1000):
    hits = 0
    for size in blocks(replicates, n):
        x = rng.standard_normal((size, n))
        x *= 2
        x += mu
        mean = x.mean(1)
        x -= mean[:, None]
        hits += (t_p_value(mean / np.sqrt(np.vecdot(x, x) / (n * (n - 1))), n - 1) <= ALPHA).sum()
    return [hits / replicates]


def yuen_parts(x):
    n = x.shape[1]
    g = int(0.2 * n)
    h = n - 2 * g
    x.sort(1)
    trimmed_mean = x[:, g : n - g] @ np.full(h, 1 / h)
    x[:, :g], x[:, n - g :] = x[:, [g]], x[:, [n - g - 1]]
    return trimmed_mean, mean_and_squares(x)[1] / (h * (h - 1)), h - 1


def small_samples(rng, replicates, n1, n_ratio, sd_ratio):
    n2 = int(n1 * n_ratio)
    hits = np.zeros(3)
    for size in blocks(replicates, n1 + n2):
        x, y = rng.standard_normal((size, n1)), rng.standard_normal((size, n2))
        x *= 2
        y *= 2 * sd_ratio
        (mx, sx), (my, sy) = mean_and_squares(x), mean_and_squares(y)
        (tx, dx, fx), (ty, dy, fy) = yuen_parts(x), yuen_parts(y)
        df = n1 + n2 - 2
        p_values = [
            t_p_value((mx - my) / np.sqrt((sx + sy) / df * (1 / n1 + 1 / n2)), df),
            welch(mx, my, sx / (n1 * (n1 - 1)), sy / (n2 * (n2 - 1)), n1 - 1, n2 - 1),
            welch(tx, ty, dx, dy, fx, fy),
        ]
        hits += (np.array(p_values) <= ALPHA).sum(1)
    return hits / replicates


def permutation(rng, replicates, n2, sdlog, n1=20, resamples=999):
    """Fresh permutations in every replicate: sharing one set would make replicates dependent."""
    n, hits = n1 + n2, 0
    for size in blocks(replicates, resamples, budget=16_000):
        wanted = np.full((size, resamples), n1, np.int16)
        in_first = np.empty((n, size, resamples), bool)
        for j in range(n):  # selection sampling, across all resamples at once
            np.less(rng.integers(n - j, size=wanted.shape, dtype=np.int16), wanted, out=in_first[j])
            wanted -= in_first[j]
        for i, pooled in enumerate(rng.lognormal(0, sdlog, (size, n))):
            powers = np.stack([pooled, pooled**2])
            s, q = np.c_[powers[:, :n1].sum(1), powers @ in_first[:, i].astype(float)]
            s2, q2 = pooled.sum() - s, pooled @ pooled - q
            variance = (q - s**2 / n1) / (n1 * (n1 - 1)) + (q2 - s2**2 / n2) / (n2 * (n2 - 1))
            t2 = (s / n1 - s2 / n2) ** 2 / variance
            hits += (t2 >= t2[0] * (1 - 1e-12)).mean() <= ALPHA
    return [hits / replicates]


def bootstrap(rng, replicates, n, resamples=1999):
    low, high = (resamples + 1) // 40 - 1, (resamples + 1) * 39 // 40 - 1
    covered = np.zeros(2)
    for _ in range(replicates):
        x = np.sort(rng.lognormal(0, 1, n))
        means = np.sort(x[rng.integers(n, size=(resamples, n))].mean(1))
        ranks = np.sort(rng.integers(n, size=(resamples, n), dtype=np.int32), axis=1)
        medians = np.sort(x[ranks[:, (n - 1) // 2]] + x[ranks[:, n // 2]]) / 2
        covered += [means[low] <= np.exp(0.5) <= means[high], medians[low] <= 1 <= medians[high]]
    return covered / replicates


def logistic(rng, replicates, n, beta):
    hits = 0
    for size in blocks(replicates, 4 * n):
        design = np.ones((size, 4, n))
        design[:, 1:] = rng.standard_normal((size, 3, n))
        y = rng.random((size, n)) < special.expit(np.array([-0.5, beta, 0.5, -0.5]) @ design)
        coef = np.zeros((size, 4, 1))
        for _ in range(25):
            p = 1 / (1 + np.exp(-(coef.mT @ design)))
            information = (design * (p * (1 - p))) @ design.mT
            step = np.linalg.solve(information, design @ (y[:, None] - p).mT)
            coef += step
            if np.abs(step).max() < 1e-6:
                break
        z = coef[:, 1, 0] / np.sqrt(np.linalg.inv(information)[:, 1, 1])
        hits += (2 * special.ndtr(-np.abs(z)) <= ALPHA).sum()
    return [hits / replicates]


def ten_looks(rng, replicates, step, effect, level=0.0106):
    """Running sums by stage, and critical values in place of p-values."""
    sizes, ones, totals = step * np.arange(1, 11), np.ones(step), np.zeros(2)
    critical = special.stdtrit(2 * sizes - 2, 1 - level / 2) ** 2
    for size in blocks(replicates, 20 * step):
        arms = rng.standard_normal((2, size, 10, step))
        arms[0] += effect
        sums = (arms.reshape(-1, step) @ ones).reshape(2, size, 10).cumsum(2)
        squares = (np.vecdot(arms, arms).cumsum(2) - sums**2 / sizes).sum(0)
        crossed = (sums[0] - sums[1]) ** 2 * (1 - 1 / sizes) >= critical * squares
        rejects = crossed.any(1)
        totals += rejects.sum(), sizes[np.where(rejects, crossed.argmax(1), 9)].sum()
    return totals / replicates


def cross_validation(rng, replicates, n, beta):
    """Each fold's cross products are taken from the total, so no fit goes through the data."""
    total = 0
    for size in blocks(replicates, 5 * n):
        columns = np.ones((size, 10, 5, n // 10))
        columns[:, :, 1:] = rng.standard_normal((size, 10, 4, n // 10))
        columns[:, :, 4] += np.array([0, beta, 0.5, -0.5, 0]) @ columns
        held_out = columns @ columns.mT
        trained = held_out.sum(1, keepdims=True) - held_out
        coef = np.linalg.solve(trained[..., :4, :4], trained[..., :4, 4:])
        weights = np.concatenate([-coef, np.ones((size, 10, 1, 1))], axis=2)
        total += (weights * (held_out @ weights)).sum() / n
    return [total / replicates]


def hodges_lehmann(x):
    return np.median((x[:, None] + x) / 2)


def user_function(rng, replicates, n):
    estimates = np.array([hodges_lehmann(x) for x in rng.standard_t(3, (replicates, n))])
    return [np.mean(estimates**2)]


def wide_grid(rng, replicates, n, mu):
    return power_curve(rng, replicates, mu, n)


WORKLOADS = {
    "power_curve": (power_curve, 5000, [np.linspace(-1, 1, 501)]),
    "small_samples": (small_samples, 200_000, [[10, 20, 30, 40], *[[0.5, 1, 1.5, 2]] * 2]),
    "permutation": (permutation, 40_000, [[20, 30], [1, 3]]),
    "bootstrap": (bootstrap, 5000, [[100, 80, 50, 20]]),
    "logistic": (logistic, 100_000, [[400, 100], [0, 0.5]]),
    "ten_looks": (ten_looks, 250_000, [[50, 10], [0, 0.2]]),
    "cross_validation": (cross_validation, 50_000, [[400, 100], [0, 0.5]]),
    "user_function": (user_function, 200_000, [[40, 30, 20, 10]]),
    "wide_grid": (wide_grid, 200, [range(5, 105), np.linspace(0, 2, 200)]),
}


def run_scenario(function, seed, replicates, levels):
    return function(np.random.Generator(np.random.SFC64(seed)), replicates, *levels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    function, replicates, factors = WORKLOADS[args.workload]
    scenarios = list(itertools.product(*factors))
    seeds = np.random.SeedSequence(1).spawn(len(scenarios))
    results = Parallel(n_jobs=args.jobs)(
        delayed(run_scenario)(function, seed, int(replicates * args.scale), levels)
        for seed, levels in zip(seeds, scenarios, strict=True)
    )
    print(args.workload, "mean over scenarios:", *np.mean(results, axis=0).round(4))
