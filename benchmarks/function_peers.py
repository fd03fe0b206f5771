"""What an expert would write in NumPy or SciPy for the example of each registered function.

A peer names the variables that it needs, and gets a block of replicates of each. `group` is one
vector for all, `size` is the block's shape and `rng` a generator. It gives an array, or a mapping
of the fields to ask of simstudy too. Peers assume complete data without ties, and check nothing.
"""

from functools import cache

import numpy as np
from models import numpy_hc3, numpy_logistic
from resampling import correlation
from scipy import signal, special, stats

RESAMPLES = 199
Z = special.ndtri(0.975)


def dot(a, b):
    return np.einsum("...n,...n->...", a, b)


def cubic(z):
    return ((0.02383 * z + 0.14722) * z + 0.90476) * z - 0.14722


def ridged(time):
    return EXCHANGEABLE + time[:, :3, None] * np.eye(3)


def total(x):
    return x @ np.ones(x.shape[-1])  # several times as fast as `sum` on short rows


def mean(x):
    return total(x) / x.shape[-1]


def centred(x):
    return x - mean(x)[..., None]


def cov(x, y):
    return dot(centred(x), y) / (x.shape[-1] - 1)


def var(x):
    deviations = centred(x)
    return dot(deviations, deviations) / (x.shape[-1] - 1)


def sd(x):
    return np.sqrt(var(x))


def cor(x, y):
    x, y = centred(x), centred(y)
    return dot(x, y) / np.sqrt(dot(x, x) * dot(y, y))


def standard_moment(x, power):
    deviations = centred(x)
    squares = deviations * deviations
    top = dot(squares, deviations if power == 3 else squares) / x.shape[-1]
    return top / mean(squares) ** (power / 2)


def of_sorted(ordered, p):
    place, weight = divmod((ordered.shape[1] - 1) * p, 1)
    return (1 - weight) * ordered[:, int(place)] + weight * ordered[:, int(place) + 1]


def quantile(x, p):
    """Sorting or selecting by hand, since `np.quantile` is several times slower than either."""
    if x.shape[1] < 500:
        return of_sorted(np.sort(x), p)
    place, weight = divmod((x.shape[1] - 1) * p, 1)
    parted = np.partition(x, place := int(place))
    return (1 - weight) * parted[:, place] + weight * parted[:, place + 1 :].min(1)


def median(x):
    return quantile(x, 0.5)


def iqr(x):
    ordered = np.sort(x)
    return of_sorted(ordered, 0.75) - of_sorted(ordered, 0.25)


def trimmed_mean(x, n):
    return np.sort(x)[:, n // 5 : n - n // 5].mean(1)


def rank(x):
    ranks = np.empty(x.shape)
    np.put_along_axis(ranks, x.argsort(), np.arange(1.0, x.shape[1] + 1), 1)
    return ranks


def members(group):
    return (group[:, None] == np.arange(3)).astype(float)


def student(estimate, se, df=None):
    t = estimate / se
    margin = (Z if df is None else special.stdtrit(df, 0.975)) * se
    p = 2 * (special.ndtr(-abs(t)) if df is None else special.stdtr(df, -abs(t)))
    return {"lower": estimate - margin, "upper": estimate + margin, "p_value": p}


def welch(x, y):
    a, b, n = var(x), var(y), x.shape[-1]
    return mean(x) - mean(y), np.sqrt((a + b) / n), (n - 1) * (a + b) ** 2 / (a * a + b * b)


def between_groups(y, group):
    indicators = members(group)
    return (y @ indicators) ** 2 @ (1 / indicators.sum(0))


def anova(y, group):
    y, df = centred(y), len(group) - 3
    between = between_groups(y, group)
    return {"p_value": special.fdtrc(2, df, between / 2 / ((dot(y, y) - between) / df))}


def levene_test(y, group):
    medians = np.column_stack([median(y[:, group == level]) for level in range(3)])
    return anova(abs(y - medians[:, group]), group)


def kruskal_test(y, group, n):
    h = between_groups(rank(y) - (n + 1) / 2, group) * 12 / (n * (n + 1))
    return {"p_value": special.chdtrc(2, h)}


def chisq_test(hit, group, n):
    indicators = members(group)
    hits, counts = hit @ indicators, indicators.sum(0)
    share = total(hits) / n
    gaps = (hits - share[:, None] * counts) ** 2 @ (1 / counts)
    return {"p_value": special.chdtrc(2, gaps / (share * (1 - share)))}


def cor_test(x, y, n):
    r = cor(x, y)
    z, margin = np.arctanh(r), Z / np.sqrt(n - 3)
    p = 2 * special.stdtr(n - 2, -abs(r) * np.sqrt((n - 2) / (1 - r * r)))
    return {"lower": np.tanh(z - margin), "upper": np.tanh(z + margin), "p_value": p}


def p_adjust(x, n):
    p = special.ndtr(x)
    order = (-p).argsort()
    scaled = np.take_along_axis(p, order, 1) * (n / np.arange(n, 0, -1))
    np.put_along_axis(p, order, np.minimum.accumulate(scaled, 1), 1)
    return p


def wilson(successes, n):
    centre = (successes + Z * Z / 2) / (n + Z * Z)
    margin = Z / (n + Z * Z) * np.sqrt(successes * (n - successes) / n + Z * Z / 4)
    return {"lower": centre - margin, "upper": centre + margin}


@cache
def shapiro_weights(n):
    """Royston (1992)."""
    scores = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    ends = scores[-2:] / np.linalg.norm(scores) + [
        np.polyval([-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0], n**-0.5),
        np.polyval([-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0], n**-0.5),
    ]
    inner = scores[2:-2] * np.sqrt(1 - 2 * ends @ ends) / np.linalg.norm(scores[2:-2])
    return np.concatenate([-ends[::-1], inner, ends])


def shapiro_test(x, n):
    return {"statistic": (np.sort(x) @ shapiro_weights(n)) ** 2 / (var(x) * (n - 1))}


@cache
def sign_p_values(n):
    counts = np.arange(n + 1)
    return np.minimum(2 * special.bdtr(np.minimum(counts, n - counts), n, 0.5), 1)


def variance_test(x, y, n):
    f, limit = var(x) / var(y), special.fdtri(n - 1, n - 1, 0.975)
    p = 2 * special.fdtrc(n - 1, n - 1, np.maximum(f, 1 / f))
    return {"lower": f / limit, "upper": f * limit, "p_value": p}


@cache
def rank_sum_p_values(n):
    wins = np.arange(n * n + 1)[:, None]
    x = np.clip(wins - n * np.arange(n), 0, n) - 0.5
    return stats.mannwhitneyu(x, np.arange(n), axis=-1, method="exact").pvalue


def wilcoxon_test(x, y, n):
    wins = (np.hstack([x, y]).argsort() < n) @ np.arange(2.0 * n) - n * (n - 1) / 2
    if n < 50:
        return {"p_value": rank_sum_p_values(n)[wins.astype(int)]}
    z = np.maximum(abs(wins - n * n / 2) - 0.5, 0) / np.sqrt(n * n * (2 * n + 1) / 12)
    return {"p_value": 2 * special.ndtr(-z)}


def logrank_test(time, hit, group, n):
    order = (-time).argsort()
    died, labels = np.take_along_axis(hit, order, 1), group[order]
    first, second = labels == 0, labels == 1
    a, b = (each.cumsum(1) / np.arange(1, n + 1) for each in (first, second))
    da, db = died * a, died * b
    u, v = total(died * first - da), total(died * second - db)
    aa, bb, ab = total(da) - dot(da, a), total(db) - dot(db, b), -dot(da, b)
    statistic = (u * u * bb - 2 * u * v * ab + v * v * aa) / (aa * bb - ab * ab)
    return {"p_value": special.chdtrc(2, statistic)}


def wald_test(x, y, group, n):
    def left_over(x, y):
        return dot(y, y) - dot(x, y) ** 2 / dot(x, x)

    indicators = members(group)
    full = left_over(*(v - (v @ indicators / indicators.sum(0))[:, group] for v in (x, y)))
    f = (left_over(centred(x), centred(y)) - full) / 2 / (full / (n - 4))
    return {"p_value": special.fdtrc(2, n - 4, f)}


def cox(time, hit, x):
    order = (-time).argsort()
    died, x = np.take_along_axis(hit, order, 1), np.take_along_axis(x, order, 1)
    coef = np.zeros((len(x), 1))
    for _ in range(25):
        risk = np.exp(coef * x)
        at_risk, weighted = risk.cumsum(1), risk * x
        average = weighted.cumsum(1) / at_risk
        information = dot(died, (weighted * x).cumsum(1) / at_risk - average * average)
        step = dot(died, x - average) / information
        coef += step[:, None]
        if not (abs(step) > 1e-6).any():
            break
    return {"se": information**-0.5}


def weibull_regression(time, hit, x):
    design = np.stack([np.ones_like(x), x, np.log(time)], 1)
    deaths, observed = total(hit), design @ hit[..., None].astype(float)
    coef = np.column_stack([np.log(deaths / total(time)), 0 * deaths, 1 + 0 * deaths])[..., None]
    for _ in range(25):
        weighted = design * np.exp(coef.mT @ design)
        information, score = weighted @ design.mT, observed - total(weighted)[..., None]
        score[:, 2, 0] += deaths / coef[:, 2, 0]
        information[:, 2, 2] += deaths / coef[:, 2, 0] ** 2 + 1e-12
        step = np.linalg.solve(information + 1e-12 * np.eye(3), score)
        coef += step
        if not (abs(step) > 1e-6).any():
            break
    return {"estimate": coef[:, 1, 0]}


def line(x, y):
    """The slope, the sum of squares of `x` and the residual sum of squares."""
    x, y = centred(x), centred(y)
    xx, xy = dot(x, x), dot(x, y)
    return xy / xx, xx, dot(y, y) - xy * xy / xx


def predict(x, y, n):
    (slope, xx, rss), gap = line(x, y), 1 - mean(x)
    se = np.sqrt(rss / (n - 2) * (1 + 1 / n + gap * gap / xx))
    return {"upper": mean(y) + slope * gap + special.stdtrit(n - 2, 0.975) * se}


def posterior(x, y, n, rng):
    slope, xx, rss = line(x, y)
    sigma, z = np.sqrt(rss / rng.chisquare(n - 2, len(x))), rng.standard_normal((2, len(x)))
    return sigma, mean(y) + z[0] * sigma / np.sqrt(n), slope + z[1] * sigma / np.sqrt(xx)


def simulate(x, y, n, rng):
    sigma, level, slope = (part[:, None] for part in posterior(x, y, n, rng))
    return level + slope * centred(x) + sigma * rng.standard_normal(x.shape)


def left_out_cor(x, y):
    x, y, factor = centred(x), centred(y), x.shape[1] / (x.shape[1] - 1)
    xy, xx, yy = (dot(a, b)[:, None] - factor * a * b for a, b in ((x, y), (x, x), (y, y)))
    return xy / np.sqrt(xx * yy)


def bootstrap(x, y, n, rng):
    picks = rng.integers(n, size=(len(x), RESAMPLES, n)) + n * np.arange(len(x))[:, None, None]
    found = np.sort(cor(x.take(picks), y.take(picks)))
    bias = special.ndtri((found < correlation(x, y, 1)[:, None]).mean(1, keepdims=True))
    acceleration = -standard_moment(left_out_cor(x, y), 3)[:, None] / (6 * np.sqrt(n))
    z = bias + np.array([-Z, Z])
    places = special.ndtr(bias + z / (1 - acceleration * z)) * (RESAMPLES - 1)
    lower, upper = np.take_along_axis(found, np.nan_to_num(places).astype(int), 1).T
    return {"lower": lower, "upper": upper}


def parametric_bootstrap(x, n, rng):
    found = np.sort(sd(rng.standard_normal((len(x), RESAMPLES, n))) * sd(x)[:, None])
    return {"lower": of_sorted(found, 0.025), "upper": of_sorted(found, 0.975)}


def share_beyond(found, observed):
    return {"p_value": ((abs(found) >= abs(observed)[:, None]).sum(1) + 1) / (RESAMPLES + 1)}


def permutation_test(x, y, n, rng):
    pooled = np.hstack([x, y])[:, None].repeat(RESAMPLES, 1)
    rng.permuted(pooled, axis=2, out=pooled)
    found, observed = welch(pooled[..., :n], pooled[..., n:]), welch(x, y)
    return share_beyond(found[0] / found[1], observed[0] / observed[1])


def monte_carlo_test(x, n, rng):
    found = standard_moment(rng.standard_normal((len(x), RESAMPLES, n)), 3)
    return share_beyond(found, standard_moment(x, 3))


def categorical(rng, size):
    u = rng.random(size)
    return np.array([1.0, 2, 5]).take((u > 0.2).view(np.int8) + (u > 0.5).view(np.int8))


def sample(x, n, rng):
    """Three places without repeats, each drawn among those that are left."""
    a, b, c = (rng.integers(n - taken, size=len(x)) for taken in range(3))
    b += b >= a
    c += c >= np.minimum(a, b)
    c += c >= np.maximum(a, b)
    return np.take_along_axis(x, np.column_stack([a, b, c]), 1)


def skew_normal(rng, size):
    return (4 * abs(rng.standard_normal(size)) + rng.standard_normal(size)) / np.sqrt(17)


EXCHANGEABLE = 0.5 + 0.5 * np.eye(3)
UFUNCS = {"abs": np.abs, "expit": lambda x: 1 / (1 + np.exp(-x))} | {
    name: getattr(np, name)
    for name in "exp expm1 sin cos tan arctan sinh cosh tanh arcsinh floor ceil sign".split()  # noqa: SIM905
}

PEERS = {
    "normal": lambda rng, size: rng.normal(1, 2, size),
    "cauchy": lambda rng, size: 1 + 2 * rng.standard_cauchy(size),
    "laplace": lambda rng, size: rng.laplace(1, 2, size),
    "logistic": lambda rng, size: rng.logistic(1, 2, size),
    "t": lambda rng, size: rng.standard_t(5, size),
    "uniform": lambda rng, size: 4 * rng.random(size) - 1,
    "lognormal": lambda rng, size: rng.lognormal(0, 0.5, size),
    "exponential": lambda rng, size: rng.standard_exponential(size) / 2,
    "weibull": lambda rng, size: 2 * rng.weibull(1.5, size),
    "gamma": lambda rng, size: rng.gamma(2, 1 / 3, size),
    "chisquare": lambda rng, size: rng.chisquare(4, size),
    "beta": lambda rng, size: rng.beta(2, 5, size),
    "f": lambda rng, size: rng.f(3, 12, size),
    "bernoulli": lambda rng, size: rng.random(size) < 0.3,
    "binomial": lambda rng, size: rng.binomial(20, 0.3, size),
    "poisson": lambda rng, size: rng.poisson(4, size),
    "negative_binomial": lambda rng, size: rng.negative_binomial(2, 1 / 3, size),
    "integers": lambda rng, size: rng.integers(1, 7, size),
    "categorical": categorical,
    "empirical": lambda x, n, rng: x.take(
        rng.integers(n, size=x.shape) + n * np.arange(len(x))[:, None]
    ),
    "truncated": lambda rng, size: special.ndtri(rng.uniform(0.5, special.ndtr(2), size)),
    "standardized": lambda rng, size: rng.gamma(4, 0.5, size) - 2,
    "mixture": lambda rng, size: rng.standard_normal(size) * (1 + 9.0 * (rng.random(size) < 0.1)),
    "multivariate_normal": lambda rng, size: (
        rng.standard_normal((np.prod(size), 3)) @ np.linalg.cholesky(EXCHANGEABLE).T
    ),
    "multivariate_t": lambda rng, size: (
        rng.standard_normal((np.prod(size), 3))
        @ np.linalg.cholesky(EXCHANGEABLE).T
        / np.sqrt(rng.chisquare(5, (np.prod(size), 1)) / 5)
    ),
    "dirichlet": lambda rng, size: rng.dirichlet([1, 2, 3], size),
    "multinomial": lambda rng, size: rng.multinomial(10, [0.2, 0.3, 0.5], size),
    "fleishman": lambda rng, size: cubic(rng.standard_normal(size)),
    "vale_maurelli": lambda rng, size: cubic(
        rng.standard_normal((np.prod(size), 3)) @ np.linalg.cholesky(EXCHANGEABLE).T
    ),
    "piecewise_exponential": lambda rng, size: np.interp(
        rng.standard_exponential(size), [0, 0.5, 1.5, 101.5], [0, 1, 1.5, 101.5]
    ),
    "flatten": lambda x, y: np.stack([x, y], 2).reshape(len(x), -1),
    "diag": lambda x: x[:, :3, None] * np.eye(3),
    "outer": lambda x, y: x[:, :, None] * y[:, None, :3],
    "at": lambda x, y, hit: np.take_along_axis(np.stack([x, y], 2), 1 * hit[..., None], 2)[..., 0],
    "solve": lambda x, time: np.linalg.solve(ridged(time), x[:, :3, None])[..., 0],
    "inv": lambda time: np.linalg.inv(ridged(time)),
    "cholesky": lambda time: np.linalg.cholesky(ridged(time)),
    "eigenvalues": lambda time: np.linalg.eigvalsh(ridged(time))[:, ::-1],
    "lag": lambda x: np.column_stack([np.full(len(x), np.nan), x[:, :-1]]),
    "cut": lambda x: 1.0 * (x > -1) + (x > 1),
    "cdf": lambda x: special.ndtr(x),
    "density": lambda x: np.exp(-0.5 * x * x) * (2 * np.pi) ** -0.5,
    "draw": lambda x, rng: x + rng.standard_normal(x.shape),
    "sample": sample,
    "mean": mean,
    "weighted_mean": lambda x, time: dot(x, time) / total(time),
    "sum": total,
    "var": var,
    "sd": sd,
    "cov": cov,
    "cor": cor,
    "length": lambda x, n: np.full(len(x), n),
    "min": lambda x: x.min(1),
    "max": lambda x: x.max(1),
    "any": lambda x: (x > 2).any(1),
    "all": lambda x: (x < 2).all(1),
    "skewness": lambda x: standard_moment(x, 3),
    "kurtosis": lambda x: standard_moment(x, 4) - 3,
    "median": median,
    "quantile": lambda x: quantile(x, 0.9),
    "iqr": iqr,
    "trimmed_mean": trimmed_mean,
    "mad": lambda x: 1.4826 * median(abs(x - median(x)[:, None])),
    "per_group": lambda y, group: y @ (members(group) / np.bincount(group)),
    "anova": anova,
    "levene_test": levene_test,
    "kruskal_test": kruskal_test,
    "chisq_test": chisq_test,
    "cor_test": cor_test,
    "p_adjust": p_adjust,
    "proportion": wilson,
    "result": lambda x: {"estimate": median(x), "lower": x.min(1), "upper": x.max(1)},
    "wald": lambda x, n: student(mean(x), sd(x) / np.sqrt(n)),
    "shapiro_test": shapiro_test,
    "sign_test": lambda x, n: {"p_value": sign_p_values(n)[np.count_nonzero(x > 0, axis=1)]},
    "t_test": lambda x, y: student(*welch(x, y)),
    "z_test": lambda x, n: student(mean(x), n**-0.5),
    "variance_test": variance_test,
    "wilcoxon_test": wilcoxon_test,
    "logrank_test": logrank_test,
    "wald_test": wald_test,
    "ols": lambda x, y: {"se": numpy_hc3({"x1": x, "y": y})},
    "glm": lambda x, hit: {"se": numpy_logistic({"x1": x, "y": hit, "hit": hit})},
    "cox": cox,
    "survival_regression": weibull_regression,
    "predict": predict,
    "posterior": lambda x, y, n, rng: posterior(x, y, n, rng)[0],
    "simulate": simulate,
    "bootstrap": bootstrap,
    "parametric_bootstrap": parametric_bootstrap,
    "jackknife": lambda x, y, n: {"se": sd(left_out_cor(x, y)) * (n - 1) / np.sqrt(n)},
    "permutation_test": permutation_test,
    "monte_carlo_test": monte_carlo_test,
    **{name: lambda x, function=function: function(x) for name, function in UFUNCS.items()},
    "log": lambda time: np.log(time),
    "log1p": lambda time: np.log1p(time),
    "log2": lambda time: np.log2(time),
    "log10": lambda time: np.log10(time),
    "sqrt": lambda time: np.sqrt(time),
    "lgamma": lambda time: special.gammaln(time),
    "logit": lambda time: special.logit(time / (1 + time)),
    "arcsin": lambda x: np.arcsin(x / 10),
    "arccos": lambda x: np.arccos(x / 10),
    "arctanh": lambda x: np.arctanh(x / 10),
    "round": lambda x: x.round(1),
    "isnan": lambda x: np.isnan(x),
    "isfinite": lambda x: np.isfinite(x),
    "minimum": lambda x, y: np.minimum(x, y),
    "maximum": lambda x, y: np.maximum(x, y),
    "clip": lambda x: x.clip(-1, 1),
    "where": lambda hit, x, y: np.where(hit, x, y),
    "repeat": lambda x: x.repeat(2, 1),
    "tile": lambda x: np.tile(x, 2),
    "concatenate": lambda x, y: np.hstack([x, y]),
    "column_stack": lambda x, y: np.stack([x, y], 2),
    "sort": lambda x: np.sort(x),
    "rank": rank,
    "argsort": lambda x: x.argsort(),
    "argmin": lambda x: x.argmin(1),
    "argmax": lambda x: x.argmax(1),
    "cummax": lambda x: np.maximum.accumulate(x, 1),
    "cummin": lambda x: np.minimum.accumulate(x, 1),
    "cumsum": lambda x: x.cumsum(1),
    "cumprod": lambda time: time.cumprod(1),
    "diff": lambda x: np.diff(x),
    "autoregressive": lambda x: signal.lfilter([1], [1, -0.5], x),
    "exchangeable": lambda: EXCHANGEABLE,
    "ar1": lambda: 0.5 ** abs(np.arange(3) - np.arange(3)[:, None]),
    "arange": lambda n: np.arange(n),
    "linspace": lambda n: np.linspace(0, 1, n),
    "zeros": lambda n: np.zeros(n),
    "ones": lambda n: np.ones(n),
    "isin": lambda group: np.isin(group, [0, 2]),
    "unique": lambda group: np.unique(group),
}

#: Calls that take other paths than the examples do: the group, the call and its peer.
FURTHER = {
    "poisson by element": (
        "distribution",
        "draw(poisson(4 * time))",
        lambda time, rng: rng.poisson(4 * time),
    ),
    "scipy.skewnorm": ("SciPy's own", "draw(scipy.skewnorm(a=4), n)", skew_normal),
    "scipy.gumbel_r": (
        "SciPy's own",
        "draw(scipy.gumbel_r(), n)",
        lambda rng, size: stats.gumbel_r.rvs(size=size, random_state=rng),
    ),
    "scipy.nbinom": (
        "SciPy's own",
        "draw(scipy.nbinom(2, 0.3), n)",
        lambda rng, size: stats.nbinom.rvs(2, 0.3, size=size, random_state=rng),
    ),
}
