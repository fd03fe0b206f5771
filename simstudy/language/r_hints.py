"""What to write in place of a function of R's that the language spells otherwise."""

from collections.abc import Iterable

from simstudy.core.errors import MOST_CHOICES_SHOWN, suggest

_DISTRIBUTIONS = {
    "beta": "beta",
    "binom": "binomial",
    "cauchy": "cauchy",
    "chisq": "chisquare",
    "exp": "exponential",
    "f": "f",
    "gamma": "gamma",
    "lnorm": "lognormal",
    "logis": "logistic",
    "nbinom": "negative_binomial",
    "norm": "normal",
    "pois": "poisson",
    "t": "t",
    "unif": "uniform",
    "weibull": "weibull",
}
_USES = {
    "r": "draw({}(...), n)",
    "d": "density({}(...), x)",
    "p": "cdf({}(...), x)",
    "q": "quantile({}(...), p)",
}
REWRITES = {
    prefix + short: use.format(name)
    for short, name in _DISTRIBUTIONS.items()
    for prefix, use in _USES.items()
} | {
    "Anova": 'effect_test(fit, "term")',
    "binom.test": "scipy.binomtest(k, n, p), or proportion(k, n) for an interval",
    "c": "[1, 2] for single values, or concatenate([x, y]) for vectors",
    "cbind": "column_stack([x, y])",
    "chol": "cholesky(A).T",
    "colMeans": "mean(X, axis=0)",
    "colSums": "sum(X, axis=0)",
    "coxph": "cox(...)",
    "cuminc": "cumulative_incidence(time, cause, at=...)",
    "cv.glmnet": 'penalized("y ~ X", family)',
    "eigen": "eigenvalues(A)",
    "emmeans": 'contrast(fit, {"a": 1, "b": -1})',
    "eye": "diag(ones(n))",
    "factor": "C(g), within a formula",
    "feols": 'ols("y ~ x | g")',
    "fisher.test": "scipy.fisher_exact(table)",
    "fixef": "fit.coef",
    "geeglm": 'gee("y ~ x", family, cluster=id)',
    "glm.nb": 'glm("y ~ x", "negative_binomial")',
    "glmer": 'glmm("y ~ x + (1 | g)", family)',
    "glmnet": 'penalized("y ~ X", family)',
    "identity": "diag(ones(n)) for the identity matrix",
    "ifelse": "where(condition, a, b)",
    "ivreg": 'iv("y ~ w + [x ~ z]")',
    "ks.test": 'scipy.ks_2samp(x, y), or scipy.kstest(x, "norm")',
    "lm": 'ols("y ~ x")',
    "lme": 'lmm("y ~ x + (1 | g)")',
    "lmer": 'lmm("y ~ x + (1 | g)")',
    "logistf": 'glm("y ~ x", "binomial", firth=True)',
    "matchit": "match(score, treated)",
    "mice": "multiple_imputation(expr, impute=[x], using=[y])",
    "mvrnorm": "draw(multivariate_normal(...), n)",
    "ncol": "length(X.T)",
    "nrow": "length(X)",
    "order": "argsort(x), which counts from 0",
    "pmax": "maximum(x, y)",
    "pmin": "minimum(x, y)",
    "prop.test": "proportion(k, n) for an interval, or chisq_test(group, hit) to compare groups",
    "ranef": "fit.effects",
    "rep": "tile(x, n) for the whole vector, or repeat(x, n) for each element",
    "rev": "x[::-1]",
    "rma": "meta_analysis(estimates, variances)",
    "rmultinom": "draw(multinomial(...), n), with a row for each draw",
    "rmvnorm": "draw(multivariate_normal(...), n)",
    "rmvt": "draw(multivariate_t(...), n)",
    "rowMeans": "mean(X, axis=1)",
    "rowSums": "sum(X, axis=1)",
    "seq": "arange(start, stop, step), which leaves out the stop, or linspace(start, stop, num)",
    "step": "stepwise(fit)",
    "survdiff": "logrank_test(time, group, event)",
    "survfit": "kaplan_meier(time, event, at=...)",
    "survreg": "survival_regression(...)",
    "tapply": "per_group(mean, y, group)",
    "var.test": "variance_test(x, y)",
    "VarCorr": "fit.variances, fit.sds or fit.correlations",
    "which": "arange(length(x))[condition], or just x[condition]",
    "which.max": "argmax(x), which counts from 0",
    "which.min": "argmin(x), which counts from 0",
}


def function_advice(name: str, known: Iterable[str]) -> str:
    """What to say of an unknown function. The start of the long list would not help."""
    if name in REWRITES:
        return f"Write {REWRITES[name]}"
    if (member := name.removeprefix("scipy.").removeprefix("stats.")) != name:
        return f"Write scipy.{member}(...)"
    names = list(known)
    advice = suggest(name, names)
    if len(names) > MOST_CHOICES_SHOWN and advice.startswith("Choices"):
        return "`simstudy functions` lists them, and your own go in a file under `python`"
    return advice
