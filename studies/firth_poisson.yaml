description: Firth's correction for Poisson regression with few events
# The design and stored results of Georg Heinze's group
# (github.com/georgheinze/PoissonF), with two binary covariates. They tuned the intercept by a
# noisy search. They measure x2's bias from log(2), although 0.69 generates the data.
seed: 1
replicates: 10000

grid:
  n: [60, 100, 200]
  log2_ratio: [-2, 0, 2]

parameters:
  b1: log(2) * log2_ratio
  follow_up: truncated(poisson(1.6), min=1)
  # The intercept gives a mean count of 0.1 over a fine grid of the first latent normal.
  z1: quantile(normal(), (arange(20000) + 0.5) / 20000)
  chance2: cdf(normal(), (0.5 * z1 - 0.35) / sqrt(0.75))
  rest: follow_up.mean * exp(b1 * (z1 > 1.28)) * (1 + chance2 * (exp(0.69) - 1))
  b0: root(mean(exp(b) * rest) - 0.1, of=b, between=[-9, 0])

data:
  z: draw(multivariate_normal(0, ar1(2, 0.5)), n)
  x1: z[:, 0] > 1.28
  x2: z[:, 1] > 0.35
  exposure: draw(follow_up, n)
  rate: exp(b0 + b1 * x1 + 0.69 * x2)
  y: draw(poisson(exposure * rate))
  second: draw(poisson(rate))

require:
  - sum(y) > 2 and sum(second) > 2
  - sum(x1) >= 3 and sum(x2) >= 3
  - 0 < sum(x1 != x2) < n

steps:
  fit: glm("y ~ x1 + x2", "poisson", offset=log(exposure), firth=True, interval="profile")

methods:
  firth: '{"x1": fit["x1"], "x2": fit["x2"]}'

truth: {x1: b1, x2: log(2)}

measures:
  - bias
  - mse
  - rejection
  - {left_coverage: mean(lower < truth)}
  - {right_coverage: mean(upper > truth)}

reference:
  file: references/firth_poisson.csv
  source: The stored results of Heinze's group (georgheinze/PoissonF)
  replicates: 10000
