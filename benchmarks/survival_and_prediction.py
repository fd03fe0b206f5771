"""Time whole studies of the survival and prediction functions beside R's, small and large.

    python benchmarks/survival_and_prediction.py [PART OF A NAME ...]

Both sides draw each replicate's data and fit it, on one core, and the times are CPU times without
start-up. Their mean answers should agree within Monte Carlo error.
"""

import subprocess
import sys
import tempfile
import time

import simstudy

SIZES = {"small": {"n": 100, "p": 4}, "large": {"n": 2000, "p": 12}}
WIDE = {"wide": {"n": 100, "p": 500}}  # for the penalized models alone
SECONDS = 0.5  # that each side runs for, at least

DATA = {
    "X": "draw(normal(), [n, p])",
    "x": "draw(normal(), n)",
    "eta": "X @ beta",
    "arm": "arange(n) % 2",
    "life": "draw(exponential(rate=exp(0.5 * x - 0.3 * arm)))",
    "time": "minimum(life, 2)",
    "died": "life < 2",
    "w": "draw(uniform(1, 3), n)",
    "y": "eta + draw(normal(), n)",
    "b": "draw(bernoulli(expit(eta - 1)))",
    "k": "draw(negative_binomial(2, mean=exp(eta)))",
}
R_DATA = """
  delayedAssign("X", matrix(rnorm(n * p), n)); delayedAssign("x", rnorm(n))
  delayedAssign("eta", c(X %*% rep(c(0.4, 0), p / 2))); delayedAssign("arm", 0:(n - 1) %% 2)
  delayedAssign("life", rexp(n, exp(0.5 * x - 0.3 * arm))); delayedAssign("time", pmin(life, 2))
  delayedAssign("died", life < 2); delayedAssign("w", runif(n, 1, 3))
  delayedAssign("y", eta + rnorm(n)); delayedAssign("b", rbinom(n, 1, plogis(eta - 1)))
  delayedAssign("k", rnbinom(n, 2, mu = exp(eta)))
"""
#: Each side draws only the variables that its expression needs.
WORKLOADS = {
    "kaplan_meier": (
        "kaplan_meier(time, died, at=1).lower",
        "summary(survfit(Surv(time, died) ~ 1), times = 1)$lower",
    ),
    "cumulative_incidence": (
        "cumulative_incidence(time, died * (1 + arm), at=1).lower",
        "summary(survfit(Surv(time, factor(died * (1 + arm), 0:2)) ~ 1), times = 1)$lower[2]",
    ),
    "rmst": (
        "rmst(time, arm, died, until=1).estimate",
        "diff(summary(survfit(Surv(time, died) ~ arm), rmean = 1)$table[, 'rmean'])",
    ),
    "weighted log-rank": (
        "logrank_test(time, arm, died, rho=1).statistic",
        "survdiff(Surv(time, died) ~ arm, rho = 1)$chisq",
    ),
    "cox with entry": (
        'cox("time ~ x + arm", died, entry=time * (w - 1) / 3).se[0]',
        "sqrt(vcov(coxph(Surv(time * (w - 1) / 3, time, died) ~ x + arm, timefix = FALSE))[1])",
    ),
    "cox with weights and clusters": (
        'cox("time ~ x + arm", died, weights=w, cluster=arange(n) // 5).se[0]',
        "sqrt(vcov(coxph(Surv(time, died) ~ x + arm, weights = w, cluster = 0:(n - 1) %/% 5))[1])",
    ),
    "auc": ("auc(eta, b)", "pROC::auc(b, eta, levels = 0:1, direction = '<')"),
    "firth": (
        'glm("b ~ X", "binomial", firth=True).coef[1]',
        "coef(logistf::logistf(b ~ X, pl = FALSE))[2]",
    ),
    "firth profile": (
        'glm("b ~ X", "binomial", firth=True, interval="profile")["X[0]"].lower',
        "logistf::logistf(b ~ X, plconf = 2)$ci.lower[2]",
    ),
    "profile": (
        'glm("b ~ X", "binomial", interval="profile")["X[0]"].lower',
        "confint(glm(b ~ X, binomial), 2)[1]",
    ),
    "negative binomial": (
        '1 / glm("k ~ X", "negative_binomial").theta',
        "1 / MASS::glm.nb(k ~ X)$theta",
    ),
    "stepwise ols": (
        'sum(stepwise(ols("y ~ X")).selected)',
        "{d <- data.frame(y, X); length(coef(step(lm(y ~ ., d), trace = 0)))}",
    ),
    "stepwise glm": (
        'sum(stepwise(glm("b ~ X", "binomial")).selected)',
        "{d <- data.frame(b, X); length(coef(step(glm(b ~ ., binomial, d), trace = 0)))}",
    ),
    "linear lasso": (
        'penalized("y ~ X").coef[1]',
        "coef(glmnet::cv.glmnet(X, y), s = 'lambda.min')[2]",
    ),
    "linear ridge": (
        'penalized("y ~ X", alpha=0).coef[1]',
        "coef(glmnet::cv.glmnet(X, y, alpha = 0), s = 'lambda.min')[2]",
    ),
    "logistic lasso": (
        'penalized("b ~ X", "binomial").coef[1]',
        "coef(glmnet::cv.glmnet(X, b, family = 'binomial'), s = 'lambda.min')[2]",
    ),
    "logistic ridge": (
        'penalized("b ~ X", "binomial", alpha=0).coef[1]',
        "coef(glmnet::cv.glmnet(X, b, family = 'binomial', alpha = 0), s = 'lambda.min')[2]",
    ),
}


def in_simstudy(expression, size):
    """The mean answer, and the seconds for each replicate."""
    study = {
        "parameters": size | {"beta": "tile([0.4, 0], p / 2)"},
        "data": DATA,
        "methods": {"method": expression},
        "measures": ["mean"],
    }

    def run(replicates):
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            done = simstudy.run(study | {"replicates": replicates}, out=out, jobs=1, progress=False)
            return time.process_time() - start, done.summary.value[0]

    run(replicates := 10)  # compiles
    while (timed := run(replicates))[0] < SECONDS:
        replicates = int(replicates * min(10, 1.5 * SECONDS / timed[0]))
    return timed[1], timed[0] / replicates


def in_r(expression, size):
    script = f"""
        library(survival); set.seed(1); n <- {size["n"]}; p <- {size["p"]}
        one <- function() {{ {R_DATA}; suppressMessages(suppressWarnings({expression})) }}
        for (i in 1:2) one()
        used <- function() sum(proc.time()[1:2])
        start <- used(); values <- c()
        while (used() - start < {SECONDS}) values <- c(values, one())
        cat(mean(values), (used() - start) / length(values))
    """
    done = subprocess.run(
        ["Rscript", "-"], input=script, capture_output=True, text=True, check=True
    )
    return map(float, done.stdout.split()[-2:])


def main(parts):
    print(f"{'':38}{'µs':>9}{'R, µs':>10}{'ratio':>7}{'answer':>9}{'in R':>9}")
    for name, (ours, theirs) in WORKLOADS.items():
        for label, size in (SIZES | WIDE if "penalized" in ours else SIZES).items():
            if not parts or any(part in f"{name}, {label}" for part in parts):
                (value, seconds), (r_value, r_seconds) = in_simstudy(ours, size), in_r(theirs, size)
                times = f"{seconds * 1e6:9.1f}{r_seconds * 1e6:10.0f}{r_seconds / seconds:7.0f}"
                print(f"{f'{name}, {label}':38}{times}{value:9.3f}{r_value:9.3f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
