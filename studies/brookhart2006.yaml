description: Which variables belong in a propensity score
# The first experiment of Brookhart et al. (2006), American Journal of Epidemiology 163:1149-1156.
# x1 is a confounder, x2 predicts only the outcome, and x3 only the exposure. Adding x2 to the score
# lowers the variance of the estimate, and adding x3 raises it.
seed: 2006
replicates: 1000

grid:
  n: [500, 2500]
  model:
    x1: '"a ~ x1"'
    x2: '"a ~ x2"'
    x3: '"a ~ x3"'
    x1_x2: '"a ~ x1 + x2"'
    x1_x3: '"a ~ x1 + x3"'
    x2_x3: '"a ~ x2 + x3"'
    x1_x2_x3: '"a ~ x1 + x2 + x3"'

data:
  x1: draw(normal(), n)
  x2: draw(normal(), n)
  x3: draw(normal(), n)
  a: draw(bernoulli(cdf(normal(), 0.5 * x1 + 0.75 * x3)))
  y: draw(poisson(exp(0.5 + 4 * (expit(3 * x1) - 0.5) + x2 + 0.5 * a)))

functions:
  effect_among(rows): otherwise(glm("y ~ a", "poisson", weights=rows)["a"].estimate, nan)

steps:
  score: glm(model, "binomial", link="probit").fitted
  quintile: floor(5 * (rank(score) - 1) / n)
  effects: "[effect_among(quintile == k) for k in range(5)]"

truth: 0.5

methods:
  spline: glm("y ~ a + bs(score, df=6)", "poisson")["a"]
  quintiles: mean(effects[not isnan(effects)])
  crude: glm("y ~ a", "poisson")["a"]
  c_statistic:
    value: auc(score, a)
    truth: 0

measures: [bias, variance, mse]

reference:
  file: references/brookhart2006.csv
  source: Luijken and Penning de Vries's replication of Brookhart et al. (2006), Tables 1 and 2
  replicates: 1000
