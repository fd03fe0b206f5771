description: Conventional and robust standard errors when only three of thirty are treated
# Angrist and Pischke (2009), Mostly Harmless Econometrics, Table 8.1.1. Every test rejects too
# often when the untreated vary less, and the larger of two standard errors helps. The table's
# HC0 rows are smaller than these by the factor sqrt(28 / 30).
seed: 2009
replicates: 100000

grid:
  sigma: [0.5, 0.85, 1]     # the SD of the untreated; that of the treated is 1
  critical:                 # the degrees of freedom of the critical value
    normal: inf
    t: 28

parameters:
  d: arange(30) >= 27

data:
  y: draw(normal(sd=where(d, 1, sigma)))
  slope: ols("y ~ d")["d"]
  hc0: ols("y ~ d", cov="HC0")["d"].se
  hc1: ols("y ~ d", cov="HC1")["d"].se
  hc2: ols("y ~ d", cov="HC2")["d"].se
  hc3: ols("y ~ d", cov="HC3")["d"].se

truth: 0

methods:
  conventional: wald(slope.estimate, slope.se, critical)
  HC0: wald(slope.estimate, hc0, critical)
  HC1: wald(slope.estimate, hc1, critical)
  HC2: wald(slope.estimate, hc2, critical)
  HC3: wald(slope.estimate, hc3, critical)
  max_conventional_HC0: wald(slope.estimate, maximum(slope.se, hc0), critical)
  max_conventional_HC1: wald(slope.estimate, maximum(slope.se, hc1), critical)
  max_conventional_HC2: wald(slope.estimate, maximum(slope.se, hc2), critical)
  max_conventional_HC3: wald(slope.estimate, maximum(slope.se, hc3), critical)

measures: [mean, empirical_se, mean(se), sd(se), rejection]

reference:
  file: references/angrist_pischke2009.csv
  source: Angrist and Pischke (2009), Mostly Harmless Econometrics, Table 8.1.1 (manuscript)
  replicates: 25000
