description: Exact coverage of three 95% intervals for a proportion, with 30 trials
# After the lecture slides "Statistical Simulation: An Introduction", which follow Gelman and Hill.
exact: true

grid:
  p: linspace(0.5, 0.99, 50)

parameters:
  n: 30

data:
  x: draw(binomial(n, p))
  # A resample's successes are binomial, so endless resamples would give these quantiles.
  resampled: binomial(n, x / n)

truth: p

methods:
  wald: proportion(x, n, interval="wald")
  wilson: proportion(x, n, interval="wilson")
  bootstrap: >-
    result(estimate=x / n,
    lower=quantile(resampled, (1 - confidence) / 2) / n,
    upper=quantile(resampled, (1 + confidence) / 2) / n)

measures: [coverage]

reference:
  file: references/binomial_coverage.csv
  source: 'Lecture slides "Statistical Simulation: An Introduction"'
