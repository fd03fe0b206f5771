description: Coverage of six bootstrap intervals for a mean, beside Student's
# On skewed data all intervals miss too often, and mostly by lying below the mean. The studentized
# interval comes closest to its level, and is the widest.
seed: 1979
replicates: 2000

grid:
  population:
    normal: normal()
    exponential: exponential()
    lognormal: lognormal()
  n: [10, 30, 100]

data:
  x: draw(population, n)

truth: population.mean

methods:
  student: t_test(x)
  normal: bootstrap(mean(x), interval="normal", resamples=999)
  basic: bootstrap(mean(x), interval="basic", resamples=999)
  percentile: bootstrap(mean(x), interval="percentile", resamples=999)
  bc: bootstrap(mean(x), interval="bc", resamples=999)
  bca: bootstrap(mean(x), interval="bca", resamples=999)
  studentized: bootstrap(t_test(x), interval="studentized", resamples=999)

measures: [coverage, truth_below, truth_above, width]
