description: Welch's statistic in 999 permutations of skewed data
seed: 1
replicates: 40000
grid: {n2: [20, 30], sdlog: [1, 3]}
parameters:
  population: lognormal(0, sdlog)
data:
  x: draw(population, 20)
  y: draw(population, n2)
methods:
  permutation: permutation_test(t_test(x, y), pool=[x, y], resamples=999)
measures: [rejection]
