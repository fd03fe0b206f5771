description: Percentile intervals of a mean and a median from 1999 resamples each
seed: 1
replicates: 5000
grid: {n: [20, 50, 80, 100]}
data:
  x: draw(lognormal(), n)
truth: {mean: exp(0.5), median: 1}
methods:
  mean: bootstrap(mean(x), resamples=1999, interval="percentile")
  median: bootstrap(median(x), resamples=1999, interval="percentile")
measures: [coverage]
