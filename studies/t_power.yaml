description: Power curve of the one-sample t-test, with 1000 observations of SD 2
# After Spicker, Monte Carlo Simulation Techniques. The noncentral t gives the exact curve.
seed: 1
replicates: 5000

grid:
  mu: linspace(-1, 1, 501)

data:
  x: draw(normal(mean=mu, sd=2), 1000)

truth: mu

methods:
  t: t_test(x)

measures: [rejection]

reference:
  file: references/t_power.csv
  source: The noncentral t distribution
