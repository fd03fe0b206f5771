description: Coverage of three 95% intervals for a proportion of 0.95, by simulation
# The same intervals as in binomial_coverage, which has the exact answers.
defaults: [binomial_coverage]

exact: false
seed: 1
replicates: 100000

grid:
  p: [0.95]

reference:
  file: references/binomial_coverage_sampled.csv
  source: 'Lecture slides "Statistical Simulation: An Introduction"'
  replicates: 10000
