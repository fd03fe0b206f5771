description: Inverse probability weighting, with standard errors that do and do not refit the weights
# The raw difference is confounded by x, and weighting removes nearly all of the bias. The robust
# standard error takes the weights as known, and is too large. The bootstrap estimates the
# propensity score again in each resample, and comes close to the true spread.
seed: 1
replicates: 1000

parameters:
  n: 200
  effect: 1

data:
  x: draw(normal(), n)
  treated: draw(bernoulli(expit(0.6 * x)))
  y: effect * treated + x + draw(normal(), n)
  score: glm("treated ~ x", family="binomial").fitted
  weight: where(treated, 1 / score, 1 / (1 - score))

truth: effect

methods:
  unweighted: ols("y ~ treated")["treated"]
  robust: ols("y ~ treated", weights=weight, cov="HC0")["treated"]
  bootstrap: >-
    bootstrap(ols("y ~ treated", weights=weight)["treated"], rows=[x, treated, y],
              resamples=199, interval="percentile")

measures: [bias, empirical_se, model_se, coverage]
