description: The size of DerSimonian and Laird's test in meta-analysis, and of Hartung and Knapp's
# The continuous outcome of IntHout, Ioannidis and Borm (2014), BMC Medical Research Methodology
# 14:25. With heterogeneity and few trials the usual z test rejects up to 30% of true null
# hypotheses. The t test holds 5% among equal trials, and about doubles it at worst among unequal ones.
seed: 2014
replicates: 10000

grid:
  k: [2, 3, 4, 5, 10, 20]
  i2: [0, 0.25, 0.5, 0.75, 0.9]
  large:   # how many of the trials are ten times the size of the others
    equal: 0
    one_small: k - 1
    half: floor(k / 2)
    one_large: 1

parameters:
  share: where(arange(k) < large, 10, 1)
  n: round(100 * share / mean(share))   # in each group
  tau2: mean(2 / n) * i2 / (1 - i2)

data:
  y: draw(normal(sd=sqrt(tau2 + 2 / n)))
  v: 2 / n * draw(chisquare(2 * n - 2)) / (2 * n - 2)

truth: 0

methods:
  dl: meta_analysis(y, v, tau2="DL")
  hksj: meta_analysis(y, v, tau2="DL", test="hartung-knapp")

measures: [rejection]
