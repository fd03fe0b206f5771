description: Size and power of Welch's, the permutation and Wilcoxon's test on skewed data
# Thulin, Modern Statistics with R, chapter 7. On lognormal data Welch's test rejects too seldom,
# while the same statistic holds its level in a permutation test. The book's power is for meanlog
# 2 against 1. These tests ignore the scale, so only the difference counts.
seed: 314
replicates: 9999

grid:
  population:
    normal: normal()
    t3: t(df=3)
    lognormal: lognormal(sdlog=1)
    lognormal3: lognormal(sdlog=3)
  n2: [20, 30]
  effect: [0, 1]            # the difference in meanlog

where: effect == 0 or population == "lognormal"

data:
  x: exp(effect) * draw(population, 20)
  y: draw(population, n2)

methods:
  welch: t_test(x, y)
  permutation: permutation_test(t_test(x, y), pool=[x, y], resamples=999)
  wilcoxon: wilcoxon_test(x, y)

measures: [rejection]

reference:
  file: references/two_sample_tests.csv
  source: Thulin, Modern Statistics with R, chapter 7
  replicates: 9999
